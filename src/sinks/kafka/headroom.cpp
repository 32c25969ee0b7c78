#include "sinks/kafka/headroom.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "support/error.hpp"
#include "support/exhaustion.hpp"

namespace outferry::kafka {
namespace {

constexpr std::size_t allowance_bytes = 4 << 20;
// What librdkafka keeps for a record beside its bytes, with room for a few headers.
constexpr std::size_t record_overhead_bytes = 1 << 10;
// A record is copied into the queue, into a request, and into the compressor's output.
constexpr std::size_t copies_of_a_record = 3;
// The main thread, the internal broker's, the first one that the cluster names, and the one that ends the
// client.
constexpr std::size_t threads_of_a_client = 4;

}  // namespace

// A writable mapping counts against the same limits as malloc's, and costs no memory while it is untouched.
void require_memory(std::size_t bytes) {
  void* const trial =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (trial == MAP_FAILED) {
    throw Error(
        "out of memory: librdkafka needs {} MB to spare; raise the limit, or lower window_bytes and "
        "max_event_bytes",
        bytes >> 20);
  }
  munmap(trial, bytes);
}

void require_room_for_client(std::size_t bootstrap_brokers) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  // The gate opens before the threads are joined, and until then keeps them all alive.
  const std::lock_guard closed(gate);
  try {
    threads.resize(threads_of_a_client + bootstrap_brokers);
    for (auto& thread : threads) thread = std::jthread([&gate] { const std::lock_guard passing(gate); });
  } catch (const std::exception& error) {
    throw Error("{}", explain(error));
  }
  require_memory();
}

void MemoryAllowance::spend(std::size_t record_bytes) {
  const auto bytes = record_bytes + record_overhead_bytes;
  if (bytes > left_bytes_) {
    require_memory(spare_bytes + copies_of_a_record * bytes);
    left_bytes_ = std::max(allowance_bytes, bytes);
  }
  left_bytes_ -= bytes;
}

}  // namespace outferry::kafka
