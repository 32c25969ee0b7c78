#include "sources/row_filter.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

// A collation may ignore letter case and trailing blanks, and a number has several spellings.
bool may_be_equal(std::string_view one, std::string_view other) {
  const auto number = parse_integer(trim(one));
  return lowercase(trim(one)) == lowercase(trim(other)) || (number && number == parse_integer(trim(other)));
}

// Whether `other` passes none of the rows that have one of the values of `one`.
bool shuts_out(const RowFilter& one, const RowFilter& other) {
  if (one.excludes || lowercase(one.column) != lowercase(other.column)) return false;
  return std::ranges::all_of(one.values, [&](const std::string& value) {
    if (other.excludes) return std::ranges::count(other.values, value) > 0;
    return std::ranges::none_of(other.values,
                                [&](const std::string& theirs) { return may_be_equal(value, theirs); });
  });
}

}  // namespace

bool are_disjoint(const RowFilters& one, const RowFilters& other) {
  return std::ranges::any_of(one, [&](const RowFilter& ours) {
    return std::ranges::any_of(
        other, [&](const RowFilter& theirs) { return shuts_out(ours, theirs) || shuts_out(theirs, ours); });
  });
}

}  // namespace outferry
