#pragma once

#include <string>
#include <vector>

#include "sources/table/outbox_table.hpp"

namespace outferry::table {

// Warnings about what makes the table slow or unordered, each with its fix.
std::vector<std::string> findings(const OutboxTable& table);

}  // namespace outferry::table
