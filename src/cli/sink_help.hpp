#pragma once

#include <string>
#include <string_view>

namespace outferry::cli {

// Opens the list of the sinks' options, in the help and in the manual page.
inline constexpr std::string_view sink_options_intro =
    "A sink takes its options from --sink-option, the config file's sink table or its URL's query.";

// The options of every built-in sink, to follow the help of a command that takes a sink.
std::string help_of_sink_options();

}  // namespace outferry::cli
