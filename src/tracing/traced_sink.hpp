#pragma once

#include <memory>
#include <string>

#include "sinks/destination.hpp"
#include "tracing/exporter.hpp"

namespace outferry::tracing {

// A destination whose sinks make a span of each sampled send, and change no message.
std::unique_ptr<Destination> with_spans(std::shared_ptr<const Destination> destination, std::string pipeline,
                                        std::shared_ptr<Exporter> exporter);

}  // namespace outferry::tracing
