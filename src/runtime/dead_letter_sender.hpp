#pragma once

#include <optional>
#include <thread>

#include "runtime/pipeline_context.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// Sends each of a pipeline's dead events to its dead-letter topic, at least once, while this relay leads the
// first shard. It finds them in the store, and has a thread, a connection and a sink of its own, so that
// nothing waits for that topic.
class DeadLetterSender {
 public:
  explicit DeadLetterSender(const PipelineContext& context);
  ~DeadLetterSender();
  DeadLetterSender(const DeadLetterSender&) = delete;
  DeadLetterSender& operator=(const DeadLetterSender&) = delete;

  // Ends the thread, and makes one last try at all that is unsent, for a run with `once`.
  void finish(const Wakeup& stop);

 private:
  void run() noexcept;
  bool try_pass(const Wakeup& stop, bool only_as_leader) noexcept;

  const PipelineContext& context_;
  std::optional<OutboxConnection> outbox_;
  Duration look_time_{0};  // how long the last look for unsent letters took
  Instant next_warning_at_;
  Wakeup stop_;
  std::thread thread_;
};

}  // namespace outferry
