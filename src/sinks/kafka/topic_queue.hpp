#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <list>
#include <map>
#include <string_view>
#include <unordered_set>

#include "core/sink.hpp"
#include "sinks/kafka/partitioner.hpp"

namespace outferry::kafka {

struct TopicQueue;

// A delivery that is not reported yet. It moves between lists by splicing, so its address can travel with
// the record.
struct Send : Placement {
  Delivery delivery{};
  TopicQueue* topic_queue = nullptr;
  std::list<Send>::iterator self;
  std::uint64_t sequence = 0;  // its place among all sends
  bool outlived_producer = false;

  // The fields below apply while the send is in flight.
  Instant produced_at;
  bool is_overdue = false;  // its partition is stalled, so nothing waits for its answer
  bool holds_key = false;   // its key is in TopicQueue::held_keys

  const Message& message() const { return *delivery.message; }
  static bool is_earlier(const Send& a, const Send& b) { return a.sequence < b.sequence; }
};

// One topic's sends.
struct TopicQueue {
  // What the present producer has heard from a partition.
  struct Partition {
    std::int64_t next_offset = -1;  // negative until the partition has stored a batch
    Instant answered_at;
  };

  rd_kafka_topic_t* topic = nullptr;  // null until the present producer needs it
  std::map<std::int32_t, Partition> partitions;
  StalledPartitions stalled;

  std::list<Send> waiting;
  std::size_t awaited = 0;  // in flight and not overdue
  // The keys with a record in flight to a partition that has stored no batch yet. Such a key sends nothing
  // more, because a partition that does not know the producer may refuse a batch and take the next.
  std::unordered_set<std::string_view> held_keys;

  // The records of refused batches. They go before `waiting`, in groups that shrink until a culprit is alone.
  std::list<Send> suspects;
  std::size_t group_size = 0;
  bool is_trying_group = false;
  bool has_new_suspects = false;

  bool is_listed = false;  // among the sink's topics with a backlog

  bool has_backlog() const { return !suspects.empty() || !waiting.empty(); }
  void forget_producer() {
    topic = nullptr;
    partitions.clear();
    stalled.forget_probes();
    awaited = 0;
    held_keys.clear();
    is_trying_group = has_new_suspects = false;
  }
  // A partition forgets a producer that it has not heard from for long.
  bool knows_producer(std::int32_t partition, Instant now) const {
    const auto found = partitions.find(partition);
    return found != partitions.end() && found->second.next_offset >= 0 &&
           now - found->second.answered_at < std::chrono::minutes(5);
  }
};

}  // namespace outferry::kafka
