#pragma once

#include <librdkafka/rdkafka.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinks/kafka/connections.hpp"
#include "sinks/kafka/credential_files.hpp"
#include "sinks/kafka/partitioner.hpp"
#include "sinks/kafka/settings.hpp"
#include "support/handle.hpp"
#include "support/wakeup.hpp"

namespace outferry::kafka {

using Event = Handle<rd_kafka_event_t, rd_kafka_event_destroy>;
using Metadata = Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

// Owns a librdkafka producer and its topics. One thread may use it.
class Producer {
 public:
  // The producer raises `wakeup` when events arrive. Throws ConfigError for settings that do not go together,
  // and Error if threads or memory are short.
  Producer(const Settings& settings, const Wakeup& wakeup);
  // Drops what is queued or in flight, within a second.
  ~Producer();

  rd_kafka_t* client() const { return handles_->client.get(); }
  // Returns a handle that is valid while the producer lives. Throws Error on failure.
  rd_kafka_topic_t* open_topic(const std::string& name);
  // A batch of delivery reports or an error, or null if there is none. No event may outlive the producer.
  Event next_event();

  // The next batch of delivery reports, or null. Errors on the way are noted for the calls below. After a
  // reconnection it first brings cluster_id() up to date, waiting up to a second.
  Event next_batch();
  // The latest error in brackets, to be appended to a failure's cause. Empty if there was none of late.
  std::string explanation() const;
  // True if a broker is connected. Call this now and then, so that a past outage is forgotten.
  bool check_connection();
  // True once every broker has failed and none has come back in the time that reconnecting takes, or after
  // ten seconds with no connection.
  bool is_unreachable() const;
  // True if the client has tried to connect since the last call, with certificate files that are out of date.
  // The files are not looked at otherwise, so a half-written renewal harms no working connection.
  bool has_used_stale_files();

  // The brokers, with every topic or with those that were opened. Null if no answer came in time.
  Metadata read_metadata(bool wants_all_topics, std::chrono::milliseconds timeout) const;
  // The cluster's id. Empty until a broker has named it.
  std::string cluster_id() const;

 private:
  void refresh_token();
  void note_error(rd_kafka_event_t* event);
  bool confirm_cluster();

  struct Handles {
    Partitioner partitioner;
    Connections connections;
    Handle<rd_kafka_t, rd_kafka_destroy> client;
    Handle<rd_kafka_queue_t, rd_kafka_queue_destroy> events;
    std::vector<Handle<rd_kafka_topic_t, rd_kafka_topic_destroy>> topics;
  };
  std::unique_ptr<Handles> handles_ = std::make_unique<Handles>();
  TokenLogin token_login_;
  auth::TokenSource::Held token_;  // the one that the client has
  CredentialFiles files_;
  int seen_attempts_ = 0;
  std::deque<Event> batches_;
  std::string last_error_;
  Instant last_error_at_;
  Instant connected_at_ = Clock::now();  // when a broker was last connected
  std::optional<Instant> all_down_at_;
  int confirmed_reconnections_ = 0;
};

}  // namespace outferry::kafka
