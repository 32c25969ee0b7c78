#pragma once

#include <string>
#include <vector>

#include "sinks/kafka/producer.hpp"

namespace outferry::kafka {

// Warnings about topics whose settings let Kafka drop a record that it has acknowledged. Each event names its
// own topic, so this looks at all that the user may describe, up to a limit. It takes a few seconds at most.
std::vector<std::string> find_topic_risks(const Producer& producer, const Settings& settings);

}  // namespace outferry::kafka
