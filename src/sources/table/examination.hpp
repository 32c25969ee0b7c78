#pragma once

#include <string>
#include <vector>

#include "sources/table/doubts.hpp"

// Tests a layout against its table's rows, for polling and CDC alike.
namespace outferry::table {

// Takes a sample, and finds the doubts that it raises.
Doubts examine(sql::Connection& connection, const Engine& engine, const Inspection& table,
               const Layout& layout, const std::string& pipeline);

// The doubts' warnings. Throws ConfigError if the pipeline must not start.
std::vector<std::string> warnings_for_start(Doubts doubts);

// See TableFacts::has_table().
bool has_table(sql::Connection& connection, const Engine& engine, const std::string& name);

}  // namespace outferry::table
