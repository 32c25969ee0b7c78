#pragma once

#include <librdkafka/rdkafka.h>

#include <cstddef>
#include <optional>
#include <string>

#include "core/message.hpp"
#include "sinks/common/headers.hpp"
#include "sinks/kafka/partitioner.hpp"
#include "sinks/kafka/settings.hpp"

namespace outferry::kafka {

HeaderRules header_rules();
HeaderRules bare_header_rules();

// Why the message cannot be a Kafka record, if it cannot.
std::optional<std::string> find_defect(const Message& message);

// The size of the parts of a record that can be large.
std::size_t record_bytes(const Message& message);

// Queues a copy of the message as a record. Its delivery report will carry `placement` as its opaque.
rd_kafka_resp_err_t produce_record(rd_kafka_t* client, rd_kafka_topic_t* topic, const Message& message,
                                   const Settings& settings, Placement* placement);

}  // namespace outferry::kafka
