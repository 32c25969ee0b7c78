#pragma once

#include <string>
#include <string_view>
#include "support/setting.hpp"

namespace outferry::cli {

// Sets one value, as a flag or a variable gives it.
void set_value(Options& options, const Setting& flag, std::string_view value, const std::string& origin);

// Those of the settings that OUTFERRY_* variables give.
Options read_environment(const SettingList& settings);

}  // namespace outferry::cli
