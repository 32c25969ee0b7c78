#include "sinks/kafka/verdict.hpp"

namespace outferry::kafka {
namespace {

// RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD, which headers before librdkafka 2.4 lack.
constexpr int invalid_neighbour = -138;

}  // namespace

Verdict judge(rd_kafka_resp_err_t error, const Message& message) {
  if (static_cast<int>(error) == invalid_neighbour) return {Outcome::unavailable, true};
  switch (error) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return {Outcome::rejected, true,
              "; see the sink's message.max.bytes and the topic's max.message.bytes"};
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return {Outcome::rejected};
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      return {Outcome::refused, true, message.key ? "" : "; a compacted topic needs a key"};
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      return {Outcome::failed, true, "; the topic limits a record's age, so set timestamp=sent"};
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_UNKNOWN:
      return {Outcome::failed, true};
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
      return {Outcome::failed, false, "; create it"};
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      // librdkafka also says this of what it had queued for a topic that was then forbidden or deleted.
      return message.partition ? Verdict{Outcome::failed, false, "; create it"}
                               : Verdict{Outcome::unavailable, false, "; the topic was deleted or forbidden"};
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
      return {Outcome::failed, false, "; raise queue.buffering.max.kbytes"};
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return {Outcome::unavailable, false, "; allow this user to write to it"};
    default:
      return {Outcome::unavailable};
  }
}

bool is_about_cluster(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
}

}  // namespace outferry::kafka
