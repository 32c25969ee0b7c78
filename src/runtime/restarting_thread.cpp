#include "runtime/restarting_thread.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include "runtime/failure.hpp"

namespace outferry {

using namespace std::chrono_literals;

namespace {
constexpr Duration longest_pause = 2s;
}  // namespace

RestartingThread::RestartingThread(const PipelineContext& context, std::string name, Work work)
    : monitor_(context.monitor),
      time_(context.time),
      name_(std::move(name)),
      work_(std::move(work)),
      backoff_(50ms, longest_pause, std::random_device()()) {}

RestartingThread::~RestartingThread() {
  stop();
  if (thread_.joinable()) thread_.join();
}

bool RestartingThread::start() {
  if (running_ || time_.now() < rests_until_) return false;
  if (thread_.joinable()) thread_.join();
  stop_.clear();
  running_ = true;
  try {
    thread_ = std::thread(&RestartingThread::run, this);
  } catch (const std::exception& error) {
    rest_after(error, {});
    running_ = false;
  }
  return thread_.joinable();
}

void RestartingThread::run() noexcept {
  const Instant started = time_.now();
  try {
    work_(stop_);
    failures_ = 0;
  } catch (const std::exception& error) {
    rest_after(error, time_.now() - started);
  }
  running_ = false;
}

void RestartingThread::rest_after(const std::exception& error, Clock::duration worked_for) noexcept {
  report_failure(monitor_, error, name_);
  // Work that outlasted the longest pause cannot make a tight loop, so it is tried again at once.
  failures_ = worked_for > longest_pause ? 1 : std::min(failures_ + 1, 64);
  rests_until_ = time_.now() + backoff_.after(failures_);
}

}  // namespace outferry
