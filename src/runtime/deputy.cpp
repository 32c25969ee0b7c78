#include "runtime/deputy.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include "runtime/failure.hpp"

namespace outferry {

using namespace std::chrono_literals;

Deputy::Deputy(Monitor& monitor, std::string name, Work work)
    : monitor_(monitor),
      name_(std::move(name)),
      work_(std::move(work)),
      backoff_(50ms, 2s, std::random_device()()) {}

Deputy::~Deputy() {
  stop();
  if (thread_.joinable()) thread_.join();
}

bool Deputy::start() {
  if (running_ || Clock::now() < rests_until_) return false;
  if (thread_.joinable()) thread_.join();
  stop_.clear();
  running_ = true;
  try {
    thread_ = std::thread(&Deputy::run, this);
  } catch (const std::exception& error) {
    rest_after(error, {});
    running_ = false;
  }
  return thread_.joinable();
}

void Deputy::run() noexcept {
  const Instant started = Clock::now();
  try {
    work_(stop_);
    failures_ = 0;
  } catch (const std::exception& error) {
    rest_after(error, Clock::now() - started);
  }
  running_ = false;
}

void Deputy::rest_after(const std::exception& error, Clock::duration worked_for) noexcept {
  report_failure(monitor_, error, name_);
  failures_ = worked_for > 1min ? 1 : std::min(failures_ + 1, 64);
  rests_until_ = Clock::now() + backoff_.after(failures_);
}

}  // namespace outferry
