#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sinks/destination.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// Sends the messages side by side, once each, and returns their reports in the same order. Returns nothing if
// `stop` is raised first, and the sink must then be destroyed before the messages.
std::optional<std::vector<Report>> send_all(Sink& sink, const SinkTraits& traits,
                                            std::span<const Message* const> messages, const Wakeup& stop);

}  // namespace outferry
