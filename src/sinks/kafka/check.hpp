#pragma once

#include <string>
#include <vector>

#include "sinks/kafka/settings.hpp"

namespace outferry::kafka {

// Implements Destination::check() for Kafka: connects and authenticates, and publishes nothing. Throws
// ConfigError for what a person must fix, and Error if no broker can be reached. Returns warnings.
std::vector<std::string> check_cluster(const Settings& settings);

}  // namespace outferry::kafka
