#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "core/sink.hpp"
#include "sinks/kafka/topic_queue.hpp"

namespace outferry::kafka {

// Keeps each delivery until it is reported, and keeps a send from overtaking a failed one of its key.
// A delivery moves from add() to its topic's queue, and from there to in_flight().
class UnreportedSends {
 public:
  void add(std::span<const Delivery> deliveries);
  // Moves what was added to the topics' queues, and rejects what no record can carry.
  void sort_by_topic(std::vector<Report>& reports);
  bool is_empty() const { return in_flight_.empty() && backlogged_.empty() && queued_.empty(); }

  // The topics with sends to produce.
  const std::vector<TopicQueue*>& backlogged() const { return backlogged_; }
  void list_backlog(TopicQueue& topic_queue);
  void unlist_finished();
  // The sends that the producer has, oldest first.
  std::list<Send>& in_flight() { return in_flight_; }

  // Reports a send, and takes it out of `source`.
  void finish(std::list<Send>& source, Send& send, Report report, std::vector<Report>& reports);
  // Reports a send whose result is unknown, and notes its key as failed.
  void fail(std::list<Send>& source, Send& send, std::string_view cause, std::vector<Report>& reports);
  template <typename Predicate>
  void fail_if(std::list<Send>& source, Predicate predicate, std::string_view cause,
               std::vector<Report>& reports) {
    for (auto next = source.begin(); next != source.end();) {
      auto& send = *next++;
      if (predicate(send)) fail(source, send, cause, reports);
    }
  }
  void report_all_down(const std::string& error, std::vector<Report>& reports);

  void note_failed_key(const Send& send);
  // Fails the send and returns true if its key is noted as failed.
  bool withdraw_if_following(std::list<Send>& source, Send& send, std::vector<Report>& reports);
  // Fails every waiting send whose key is noted, and forgets the keys. Call this before the reports are
  // returned, since the keys are views of the messages.
  void withdraw_followers(std::vector<Report>& reports);

  // True if an idle producer should be replaced, because librdkafka never forgets a topic.
  bool has_too_many_topics() const;
  void forget_producer();
  // Has the sends in flight, and the suspects, wait for the next producer in their first order.
  void requeue();

 private:
  std::deque<Delivery> queued_;
  std::map<std::string, TopicQueue, std::less<>> topic_queues_;
  std::vector<TopicQueue*> backlogged_;
  std::list<Send> in_flight_;
  std::list<Send> unused_;
  std::uint64_t next_sequence_ = 0;
  std::unordered_set<std::string_view> failed_keys_;
};

}  // namespace outferry::kafka
