#include "store/parked_filter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {

std::string ParkedRef::text() const { return fmt::format("{}/{}/{}", pipeline, lease, ordinal); }

std::optional<ParkedRef> ParkedRef::parse(std::string_view text) {
  const auto parts = split(trim(text), '/');
  if (parts.size() != 3) return std::nullopt;
  const auto lease = parse_integer(parts[1]);
  const auto ordinal = parse_integer(parts[2]);
  return lease && ordinal ? std::optional(ParkedRef{std::string(parts[0]), *lease, *ordinal}) : std::nullopt;
}

std::string ParkedFilter::describe() const {
  std::vector<std::string> parts;
  for (const ParkedState state : states) parts.emplace_back(name_of(state));
  parts = {fmt::to_string(fmt::join(parts, " or "))};
  if (!events.is_empty()) parts.push_back(events.describe());
  if (!errors.empty()) parts.push_back(fmt::format("error with \"{}\"", fmt::join(errors, "\" or \"")));
  if (!groups.empty()) parts.push_back(fmt::format("group {}", fmt::join(groups, " or ")));
  if (!refs.empty())
    parts.push_back(refs.size() == 1 ? "ref " + refs[0].text() : fmt::format("{} refs", refs.size()));
  return printable(fmt::to_string(fmt::join(parts, ", ")), 600);
}

}  // namespace outferry
