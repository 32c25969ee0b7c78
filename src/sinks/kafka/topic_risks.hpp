#pragma once

#include <string>
#include <vector>

#include "sinks/kafka/producer.hpp"

namespace outferry::kafka {

// Warnings about topics whose settings let Kafka drop a record that it has acknowledged. Each event names its
// own topic, so all topics that the user may describe are examined, up to a limit. Takes a few seconds at
// most.
std::vector<std::string> find_topic_risks(const Producer& producer, const Settings& settings);

}  // namespace outferry::kafka
