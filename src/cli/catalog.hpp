#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace outferry::cli {

// The one list behind the parser, the help, the manual page and completion. A group's commands are adjacent.
std::vector<Command> all_commands();
std::string group_help(std::string_view group);

std::string flag_name(const Setting& flag);
std::string variable_name(const Setting& flag);
// Whether the variable of that name is read.
bool has_variable(const Setting& flag);

}  // namespace outferry::cli
