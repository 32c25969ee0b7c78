#pragma once

#include "sources/table/layout.hpp"

namespace outferry::table {

// Throws the ConfigError for a mapping that leaves needed roles open. If the columns' names suggest a mapping
// that resolve() accepts, the message ends with that mapping as a line of config.
[[noreturn]] void refuse_as_ambiguous(const Description& table, const Mapping& mapping, Reading reading);

}  // namespace outferry::table
