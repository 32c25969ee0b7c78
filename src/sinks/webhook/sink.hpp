#pragma once

#include <memory>

#include "core/sink.hpp"
#include "sinks/webhook/settings.hpp"

namespace outferry::webhook {

// The sink posts every delivery at once, so the caller's limit on those in flight is the limit on
// connections.
std::unique_ptr<Sink> make_sink(const Settings& settings);

}  // namespace outferry::webhook
