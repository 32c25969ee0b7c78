#pragma once

#include <librdkafka/rdkafka.h>

#include <string_view>

#include "core/message.hpp"
#include "core/sink.hpp"

namespace outferry::kafka {

// What an error in a record's delivery means for its event.
struct Verdict {
  Outcome outcome;
  bool is_for_batch = false;  // the broker gives this error to the whole batch, even if one record caused it
  // Advice to append to the error's text. May be empty.
  std::string_view hint;
};

// Classifies librdkafka's error for the record of `message`.
Verdict judge(rd_kafka_resp_err_t error, const Message& message);

// Whether an error that ended a producer is about the cluster, so that a new producer would fail too.
bool is_about_cluster(rd_kafka_resp_err_t error);

}  // namespace outferry::kafka
