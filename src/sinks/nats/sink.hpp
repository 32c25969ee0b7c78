#pragma once

#include <memory>
#include <string_view>

#include "core/sink.hpp"
#include "sinks/nats/settings.hpp"
#include "sinks/nats/streams.hpp"

namespace outferry::nats {

std::unique_ptr<Sink> make_sink(const Settings& settings, std::string_view source,
                                std::shared_ptr<Findings> findings);

}  // namespace outferry::nats
