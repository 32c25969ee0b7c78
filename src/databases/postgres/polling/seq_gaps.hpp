#pragma once

#include <cstdint>
#include <string>

#include "databases/postgres/polling/cursor_position.hpp"

namespace outferry::postgres {

// The ranges of `seq` in which a replicated row can still arrive. No index finds such a row, so a reader
// looks through the table once for the numbers that no finished row has, and then probes only those.
class SeqGaps {
 public:
  // Surveys one more page of the rows that the position has passed. Returns false if too few are left for
  // that.
  bool survey_more(sql::Connection& connection, const CursorPosition& position);

  // The gaps as the text of an int8multirange. The last range is all that has not been surveyed.
  std::string ranges() const;

 private:
  std::int64_t surveyed_ = -(std::int64_t{1} << 62);
  std::string gaps_;  // each followed by a comma
};

}  // namespace outferry::postgres
