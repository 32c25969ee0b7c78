#pragma once

#include <string>
#include <vector>

#include "config/pipeline.hpp"

namespace outferry::operations {

// How a pipeline understands a user's table, in words for a person to confirm.
struct TableReport {
  std::string layout;
  std::string rows;
  std::vector<std::string> message;  // the lines of a sampled row's message; none if the table is empty
  std::vector<std::string> warnings;
};

enum class ShowPayload : std::uint8_t { no, yes };

// Empty for the managed table. Changes nothing.
std::optional<TableReport> report_on_table(const Pipeline& pipeline, Source& source,
                                           ShowPayload show_payload);

}  // namespace outferry::operations
