#include "sql/odd_answer.hpp"

#include <algorithm>

#include "sql/result.hpp"
#include "support/error.hpp"

namespace outferry::sql {

void refuse_answer(const char* defect) {
  throw Error("the database answered with {}; look for a faulty proxy or an altered table", defect);
}

void require_ascending(const Result& result, std::string_view column) {
  if (!std::ranges::is_sorted(result.rows, {}, [&](Row row) { return row[column].number; })) {
    refuse_answer("rows out of order");
  }
}

}  // namespace outferry::sql
