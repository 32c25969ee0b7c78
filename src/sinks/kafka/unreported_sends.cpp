#include "sinks/kafka/unreported_sends.hpp"

#include <fmt/format.h>

#include <utility>

#include "sinks/common/runs.hpp"
#include "sinks/kafka/record.hpp"

namespace outferry::kafka {
namespace {

constexpr std::size_t max_topics = 2000;

}  // namespace

void UnreportedSends::add(std::span<const Delivery> deliveries) {
  queued_.insert(queued_.end(), deliveries.begin(), deliveries.end());
}

void UnreportedSends::sort_by_topic(std::vector<Report>& reports) {
  for (; !queued_.empty(); queued_.pop_front()) {
    const auto delivery = queued_.front();
    if (auto defect = find_defect(*delivery.message)) {
      reports.push_back({delivery.ticket, Outcome::rejected, std::move(*defect)});
      for (; queued_.size() > 1 && queued_[1].continues_run; queued_.pop_front())
        reports.push_back(left_out(queued_[1]));
      continue;
    }
    auto found = topic_queues_.find(delivery.message->topic);
    if (found == topic_queues_.end())
      found = topic_queues_.try_emplace(std::string(delivery.message->topic)).first;
    auto& topic_queue = found->second;
    if (unused_.empty()) unused_.emplace_front();
    auto& send = unused_.front();
    send.stalled = &topic_queue.stalled;
    send.delivery = delivery;
    send.topic_queue = &topic_queue;
    send.self = unused_.begin();
    send.sequence = next_sequence_++;
    send.outlived_producer = false;
    topic_queue.waiting.splice(topic_queue.waiting.end(), unused_, send.self);
    list_backlog(topic_queue);
  }
}

void UnreportedSends::list_backlog(TopicQueue& topic_queue) {
  if (!std::exchange(topic_queue.is_listed, true)) backlogged_.push_back(&topic_queue);
}

void UnreportedSends::unlist_finished() {
  for (auto* topic_queue : backlogged_) topic_queue->is_listed = topic_queue->has_backlog();
  std::erase_if(backlogged_, [](const TopicQueue* topic_queue) { return !topic_queue->is_listed; });
}

void UnreportedSends::finish(std::list<Send>& source, Send& send, Report report,
                             std::vector<Report>& reports) {
  reports.push_back(std::move(report));
  unused_.splice(unused_.begin(), source, send.self);
}

void UnreportedSends::fail(std::list<Send>& source, Send& send, std::string_view cause,
                           std::vector<Report>& reports) {
  note_failed_key(send);
  const auto error = fmt::format("topic {}: {}", send.message().topic, cause);
  finish(source, send, {send.delivery.ticket, Outcome::unavailable, error}, reports);
}

void UnreportedSends::report_all_down(const std::string& error, std::vector<Report>& reports) {
  const auto report = [&](const std::list<Send>& sends) {
    for (const auto& send : sends) reports.push_back({send.delivery.ticket, Outcome::down, error});
  };
  report(in_flight_);
  for (const auto& [name, topic_queue] : topic_queues_) {
    report(topic_queue.suspects);
    report(topic_queue.waiting);
  }
  in_flight_.clear();
  backlogged_.clear();
  topic_queues_.clear();
  failed_keys_.clear();
}

void UnreportedSends::note_failed_key(const Send& send) {
  if (const auto key = send.message().key) failed_keys_.insert(*key);
}

bool UnreportedSends::withdraw_if_following(std::list<Send>& source, Send& send,
                                            std::vector<Report>& reports) {
  if (failed_keys_.empty() || !send.message().key || !failed_keys_.contains(*send.message().key))
    return false;
  fail(source, send, "an earlier event of its key must be sent again", reports);
  return true;
}

void UnreportedSends::withdraw_followers(std::vector<Report>& reports) {
  if (failed_keys_.empty()) return;
  for (auto* topic_queue : backlogged_) {
    for (auto* source : {&topic_queue->suspects, &topic_queue->waiting}) {
      for (auto next = source->begin(); next != source->end();)
        withdraw_if_following(*source, *next++, reports);
    }
  }
  failed_keys_.clear();
}

bool UnreportedSends::has_too_many_topics() const {
  return topic_queues_.size() > max_topics && in_flight_.empty() && backlogged_.empty();
}

void UnreportedSends::forget_producer() {
  if (has_too_many_topics()) topic_queues_.clear();
  for (auto& [name, topic_queue] : topic_queues_) topic_queue.forget_producer();
}

void UnreportedSends::requeue() {
  while (!in_flight_.empty()) {
    auto& topic_queue = *in_flight_.front().topic_queue;
    topic_queue.waiting.splice(topic_queue.waiting.end(), in_flight_, in_flight_.begin());
    list_backlog(topic_queue);
  }
  for (auto* topic_queue : backlogged_) {
    topic_queue->waiting.splice(topic_queue->waiting.end(), topic_queue->suspects);
    topic_queue->waiting.sort(Send::is_earlier);
  }
}

}  // namespace outferry::kafka
