#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sinks/redis/settings.hpp"

namespace outferry::redis {

// Warnings about settings that let Redis drop a delivered entry, from its answer to INFO.
std::vector<std::string> find_risks(std::string_view info, const Settings& settings);

// Implements Destination::check() for Redis: connects and authenticates, and adds no entry. Throws
// ConfigError for what a person must fix, and Error if the server cannot be reached. Returns warnings.
std::vector<std::string> check_server(const Settings& settings);

}  // namespace outferry::redis
