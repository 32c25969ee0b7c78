#pragma once

#include "sinks/common/batching_sink.hpp"
#include "sinks/pubsub/settings.hpp"

namespace outferry::pubsub {

// Sends each batch as one call of Publish, on as many connections as the open calls need.
std::unique_ptr<BatchClient> make_client(const Settings& settings);

}  // namespace outferry::pubsub
