#pragma once

#include <atomic>
#include <exception>

#include "core/time.hpp"

namespace outferry::schemas {

// Thrown by Deadline::enforce().
struct Overdue : std::exception {};

// Limits the CPU time of the check that runs on this thread while the object lives. CPU time is used so that
// a busy machine cannot make an event dead. The deadline is per thread, because valijson has no way to hand
// it to the keywords.
class Deadline {
 public:
  Deadline(Duration allowed, const std::atomic<bool>& cancelled);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  Duration used() const;

  // Throws Overdue once this thread's innermost deadline, if it has one, has passed or is cancelled.
  static void enforce();
  // All that this thread's innermost deadline allows. There must be one.
  static Duration allowed();

 private:
  Duration allowed_;
  const std::atomic<bool>& cancelled_;
  Duration cpu_time_at_start_;
  Instant not_before_;  // spares a system call for the CPU time
  Deadline* outer_;
};

}  // namespace outferry::schemas
