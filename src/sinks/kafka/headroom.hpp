#pragma once

#include <cstddef>

// librdkafka aborts the process when malloc fails, and can crash when it gets no thread. So it is given work
// only while far more can be had than the work needs. Each check here throws Error otherwise, and reserves
// nothing.
namespace outferry::kafka {

// Several times what a pipeline's window holds by default, because the reader goes on allocating between
// checks.
inline constexpr std::size_t spare_bytes = 64 << 20;

// Checks that the process could take this much more memory.
void require_memory(std::size_t bytes = spare_bytes);

// Checks that a client's threads could start, and leave spare_bytes.
void require_room_for_client(std::size_t bootstrap_brokers);

// Checks the memory once for every few megabytes of records, so that a small record costs no system call.
class MemoryAllowance {
 public:
  void spend(std::size_t record_bytes);

 private:
  std::size_t left_bytes_ = 0;
};

}  // namespace outferry::kafka
