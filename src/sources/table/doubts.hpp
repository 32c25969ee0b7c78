#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/table/row_sample.hpp"

// Signs in a table's defaults and rows that its layout is misunderstood. No I/O.
namespace outferry::table {

struct Doubts {
  std::vector<std::string> warnings;  // each with its fix
  // Why a row that looks published may never have been sent. This is among the warnings too.
  std::optional<std::string> about_marks;
  // Whether that is so likely that the pipeline must not start.
  bool forbids_start = false;
};

// `has_delivered` says whether the pipeline has ever delivered a row.
Doubts find_doubts(const Description& table, const Layout& layout, const RowSample& sample,
                   bool has_delivered);

}  // namespace outferry::table
