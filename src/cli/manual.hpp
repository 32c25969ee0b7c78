#pragma once

#include <string>

namespace outferry::cli {

// Every command, flag and sink option in roff, for packaging/outferry.1.in.
std::string manual_of_commands();

}  // namespace outferry::cli
