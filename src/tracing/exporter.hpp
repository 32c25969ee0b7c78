#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "tracing/span.hpp"
#include "tracing/transport.hpp"

namespace outferry::tracing {

// Sends spans to the collector in batches, on a thread of its own. Spans that the collector cannot take in
// time are dropped, so that no caller waits and memory is bounded. Thread-safe.
class Exporter {
 public:
  // Null unless the environment turns traces on.
  static std::shared_ptr<Exporter> from_environment();

  Exporter(Settings settings, std::unique_ptr<Transport> transport);
  // Spends up to a second on the spans that are left.
  ~Exporter();
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;

  const Sampler& sampler() const { return settings_.sampler; }

  // Returns false, and counts a span as dropped, if the queue is full. That spares the caller making the
  // span.
  bool admits_span();
  void add(Span span);

 private:
  void run() noexcept;
  void export_batch(std::unique_lock<std::mutex>& lock);
  void warn_of_dropped(bool at_once);

  const Settings settings_;
  std::unique_ptr<Transport> transport_;
  std::string last_error_;
  Instant next_warning_at_;
  std::atomic<std::int64_t> dropped_ = 0;
  std::atomic<bool> is_full_ = false;
  std::atomic<Instant> give_up_at_ = Instant::max();
  std::mutex mutex_;  // guards the queue
  std::condition_variable has_batch_;
  std::deque<Span> queue_;
  std::thread thread_;
};

}  // namespace outferry::tracing
