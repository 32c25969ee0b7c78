#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "support/setting.hpp"

namespace outferry {

// Every sink has the option `timeout`, with the same bounds.
inline DurationSetting sink_timeout_setting(std::string help, Duration fallback = std::chrono::seconds(30)) {
  using namespace std::chrono_literals;
  return {{"timeout", "TIME", std::move(help)}, fallback, {100ms, 1h}};
}

}  // namespace outferry
