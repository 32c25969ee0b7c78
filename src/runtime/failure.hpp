#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>

#include "runtime/monitor.hpp"
#include "support/exhaustion.hpp"

namespace outferry {

inline std::string describe_retry(const std::exception& error) {
  return fmt::format("{}; trying again", explain(error));
}

// Shows a failure of a pipeline, or of the named part of it, that will be retried. Safe in the last handler
// of a thread.
inline void report_failure(Monitor& monitor, const std::exception& error,
                           std::string_view part = {}) noexcept {
  try {
    monitor.on_obstacle(fmt::format("{}{}{}", part, part.empty() ? "" : ": ", describe_retry(error)));
  } catch (const std::exception&) {
    // There is no memory for the message. The next try reports again.
    return;
  }
}

}  // namespace outferry
