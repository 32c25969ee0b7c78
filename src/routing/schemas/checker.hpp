#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <tuple>

#include "core/event.hpp"
#include "routing/schemas/schemas.hpp"

namespace outferry {

// Checks payloads without letting slow ones hold up the rest. A check gets a short time on the caller's
// thread. One that needs more gets its full time on the checker's own thread, and its event waits, parked,
// until it is asked about again. Thread-safe.
class SchemaChecker {
 public:
  explicit SchemaChecker(const Schemas& schemas) : schemas_(schemas) {}
  ~SchemaChecker();
  SchemaChecker(const SchemaChecker&) = delete;
  SchemaChecker& operator=(const SchemaChecker&) = delete;

  // Returns the payload's defect, an empty text if it matches, or nullopt while that is not known. From
  // `hurry_at` on, no time is spent on the caller's thread. Throws after cancel().
  std::optional<std::string> find_defect(const Record& record, Instant hurry_at);

  void cancel();

 private:
  using Identity =
      std::tuple<std::string, std::size_t, std::size_t>;  // the type, and the payload's size and hash
  struct Job {
    Identity identity;
    std::string payload;
  };
  struct Jobs {
    std::deque<Job> waiting;
    std::size_t bytes = 0;

    bool has_room() const;
    void push(Job job);
    Job pop();
  };

  std::optional<std::string> try_quickly(std::string_view type, std::string_view payload,
                                         std::unique_lock<std::mutex>& lock);
  void enqueue(Identity identity, std::string_view payload);
  void work() noexcept;
  void run_job(bool is_slow, std::unique_lock<std::mutex>& lock);

  const Schemas& schemas_;
  std::atomic<bool> cancelled_ = false;

  std::mutex mutex_;               // guards all below
  Clock::duration spare_time_{0};  // that quick checks may use beyond their own
  Instant spare_time_at_;
  std::map<std::string, Instant, std::less<>> curbed_until_;  // by type
  std::map<Identity, std::optional<std::string>> verdicts_;   // nullopt while queued
  std::deque<Identity> finished_;                             // oldest first
  // A payload may have been put off only for the slowness of others, so it first gets another short try.
  Jobs new_jobs_;
  Jobs slow_jobs_;
  std::exception_ptr failure_;
  std::condition_variable has_work_;
  std::thread worker_;  // started with the first job
};

}  // namespace outferry
