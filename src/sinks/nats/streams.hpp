#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/nats/api.hpp"

namespace outferry::nats {

// The ways in which a stream drops messages that it has acknowledged, each with its fix. `info` is what
// STREAM.INFO answers. A stream that no event can reach has none.
std::vector<std::string> find_risks(const Json& info);

bool takes_atomic_batches(const Json& info);

// Whether such a stream stores a batch whole or not at all. `account` is what INFO answers, or null. A stream
// with one replica applies the account's limit on bytes to each message as it commits, and servers up to 2.14
// then leave a message out and acknowledge the whole batch.
bool keeps_batches_whole(const Json& info, const Json& account);

// The most that a stream can hold, from the answer of STREAM.INFO.
class Capacity {
 public:
  Capacity() = default;  // unlimited
  explicit Capacity(const Json& info);

  std::int64_t max_bytes() const { return max_bytes_; }
  // Whether the stream takes the subject, and could not keep a message of this size even if it were empty.
  bool is_exceeded_by(std::string_view subject, std::size_t headers_and_payload_bytes) const;

 private:
  std::int64_t max_bytes_ = 0;
  std::size_t overhead_bytes_ = 0;
  std::vector<std::string> subjects_;
};

// What the connections to one destination have learned. Any thread may use it.
class Findings {
 public:
  // Set once a stream has answered that JetStream does not list, as one behind a leaf node does.
  std::atomic<bool> has_unlisted_streams = false;

  // False if the warning was given before.
  bool is_new_warning(const std::string& warning);

 private:
  std::mutex mutex_;
  std::set<std::string> warnings_;
};

}  // namespace outferry::nats
