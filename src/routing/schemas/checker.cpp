#include "routing/schemas/checker.hpp"

#include <algorithm>
#include <utility>

#include "support/error.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// Spare time lets an occasional slow check finish at once. It builds up again at a tenth of real time.
constexpr Clock::duration max_spare_time = 100ms;
constexpr int real_per_spare_time = 10;

// After a quick check has run out of time, others of its type get less for a while, or a long run of slow
// events would add up.
constexpr auto curb_length = 1s;
constexpr int curb_factor = 16;

// New jobs go first, but for no longer than this at a time, or they could starve the slow ones.
constexpr auto turn_of_new_jobs = 1s;
constexpr std::size_t max_jobs = 1000;
constexpr std::size_t max_queued_bytes = 16 << 20;
constexpr std::size_t max_verdicts = 10'000;

Duration quick_time(std::size_t bytes) { return 2ms + Duration(bytes / 5); }
Duration full_time(std::size_t bytes) { return std::min<Duration>(50ms + Duration(bytes * 10), 2s); }

}  // namespace

SchemaChecker::~SchemaChecker() {
  cancel();
  if (worker_.joinable()) worker_.join();
}

void SchemaChecker::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  has_work_.notify_one();
}

std::optional<std::string> SchemaChecker::find_defect(const Record& record, Instant hurry_at) {
  if (!schemas_.covers(record.type)) return "";
  const std::string_view payload = record.payload.value_or("null");
  const auto identify = [&] {
    return Identity(record.type, payload.size(), std::hash<std::string_view>()(payload));
  };
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (!verdicts_.empty()) {
    if (const auto known = verdicts_.find(identify()); known != verdicts_.end()) return known->second;
  }
  auto defect = Clock::now() < hurry_at ? try_quickly(record.type, payload, lock) : std::nullopt;
  if (cancelled_) throw Error("the schema check was cancelled");
  if (!defect) enqueue(identify(), payload);
  return defect;
}

std::optional<std::string> SchemaChecker::try_quickly(std::string_view type, std::string_view payload,
                                                      std::unique_lock<std::mutex>& lock) {
  const Instant started = Clock::now();
  spare_time_ = std::min(
      spare_time_ + (started - std::exchange(spare_time_at_, started)) / real_per_spare_time, max_spare_time);
  const auto curb = curbed_until_.find(type);
  const bool is_curbed = curb != curbed_until_.end() && started < curb->second;
  const Duration own = quick_time(payload.size());
  const Duration allowed =
      is_curbed ? own / curb_factor : own + std::chrono::duration_cast<Duration>(spare_time_);
  lock.unlock();
  auto defect = schemas_.find_defect(type, payload, std::min(allowed, full_time(payload.size())), cancelled_);
  lock.lock();
  const Instant now = Clock::now();
  spare_time_ -= std::clamp<Clock::duration>(now - started - own, 0s, spare_time_);
  if (!defect && !is_curbed) curbed_until_[std::string(type)] = now + curb_length;
  return defect;
}

bool SchemaChecker::Jobs::has_room() const { return waiting.size() < max_jobs && bytes < max_queued_bytes; }

void SchemaChecker::Jobs::push(Job job) { bytes += waiting.emplace_back(std::move(job)).payload.size(); }

SchemaChecker::Job SchemaChecker::Jobs::pop() {
  Job job = std::move(waiting.front());
  waiting.pop_front();
  bytes -= job.payload.size();
  return job;
}

// A payload that finds no room is offered again when its event is next tried.
void SchemaChecker::enqueue(Identity identity, std::string_view payload) {
  if (!new_jobs_.has_room() || verdicts_.contains(identity)) return;
  if (!worker_.joinable()) worker_ = std::thread(&SchemaChecker::work, this);
  new_jobs_.push({identity, std::string(payload)});
  verdicts_.emplace(std::move(identity), std::nullopt);
  has_work_.notify_one();
}

void SchemaChecker::work() noexcept {
  try {
    std::unique_lock lock(mutex_);
    Instant slow_job_due;
    while (true) {
      has_work_.wait(lock,
                     [&] { return cancelled_ || !new_jobs_.waiting.empty() || !slow_jobs_.waiting.empty(); });
      if (cancelled_) return;
      const bool is_slow =
          !slow_jobs_.waiting.empty() && (new_jobs_.waiting.empty() || Clock::now() >= slow_job_due);
      run_job(is_slow, lock);
      if (is_slow) slow_job_due = Clock::now() + turn_of_new_jobs;
    }
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

void SchemaChecker::run_job(bool is_slow, std::unique_lock<std::mutex>& lock) {
  Job job = (is_slow ? slow_jobs_ : new_jobs_).pop();
  const std::size_t bytes = job.payload.size();
  const Duration allowed = is_slow ? full_time(bytes) : std::min(quick_time(bytes), full_time(bytes));
  lock.unlock();
  const auto defect = schemas_.find_defect(std::get<0>(job.identity), job.payload, allowed, cancelled_);
  lock.lock();
  // A check that was cut short says nothing about its event.
  if (cancelled_) return;
  if (defect || is_slow) {
    verdicts_[job.identity] = defect.value_or("the payload takes too long to check");
    finished_.push_back(std::move(job.identity));
    if (finished_.size() <= max_verdicts) return;
    verdicts_.erase(finished_.front());
    finished_.pop_front();
  } else if (slow_jobs_.has_room()) {
    slow_jobs_.push(std::move(job));
  } else {
    verdicts_.erase(job.identity);
  }
}

}  // namespace outferry
