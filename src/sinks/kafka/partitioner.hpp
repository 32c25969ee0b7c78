#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include "core/time.hpp"

namespace outferry::kafka {

// The partitions of one topic that have stopped answering. Each takes one record at a time, as a probe, so
// that its backlog cannot take the room of the others. Any thread may call any method.
class StalledPartitions {
 public:
  enum class Admission : std::uint8_t { open, probe, closed };

  void add(std::int32_t partition);
  void remove(std::int32_t partition);
  // Lets each partition have another probe, after the probes were dropped with their producer.
  void forget_probes();
  Admission admit(std::int32_t partition);

 private:
  std::atomic<bool> is_empty_ = true;  // spares healthy topics the lock
  std::mutex mutex_;
  std::map<std::int32_t, bool> has_probe_;
};

// Where one record goes. librdkafka calls the partitioner within its produce call or, for a topic that it
// does not know yet, later and on a thread of its own.
struct Placement {
  StalledPartitions* stalled = nullptr;
  std::atomic<std::int32_t> partition = RD_KAFKA_PARTITION_UA;
  std::atomic<StalledPartitions::Admission> admission = StalledPartitions::Admission::open;

  // Places the record in `candidate`. Returns false if the partition is stalled and already has its probe.
  bool try_partition(std::int32_t candidate);
};

// Chooses a record's partition as librdkafka's settings say, and notes the choice in the Placement that is
// the record's opaque. librdkafka itself names the partition only in the delivery report, too late to tell
// which one hangs.
class Partitioner {
 public:
  // Replaces the partitioner that `conf` names. This object must outlive the client.
  void install(rd_kafka_conf_t* conf);

 private:
  std::int32_t choose(const rd_kafka_topic_t* topic, const void* key, std::size_t key_bytes,
                      std::int32_t count, Placement& placement) const;

  decltype(&rd_kafka_msg_partitioner_murmur2) hash_ = nullptr;
  Duration sticky_period_{0};  // how long records with no key share a partition; zero leaves them to hash_
};

}  // namespace outferry::kafka
