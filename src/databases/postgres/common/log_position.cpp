#include "databases/postgres/common/log_position.hpp"

#include "support/error.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::postgres {
namespace {

template <typename T>
T unless_damaged(const std::optional<T>& value) {
  if (!value) throw ConfigError("the stored position is damaged; use a new pipeline name");
  return *value;
}

}  // namespace

std::optional<LogPosition> LogPosition::parse(std::string_view stored) {
  if (!is_one(stored)) return std::nullopt;
  const auto bar = stored.find(" | ");
  const auto parts = split(stored.substr(0, bar), ' ');
  const auto words = unless_damaged(bar != std::string_view::npos && parts.size() == 9 ? std::optional(parts)
                                                                                       : std::nullopt);
  return LogPosition{.slot = std::string(words[1]),
                     .lsn = unless_damaged(parse_lsn(words[2])),
                     .skip = unless_damaged(parse_integer(words[3])),
                     .publication = std::string(words[4]),
                     .handover = std::string(words[5]),
                     .log_only = unless_damaged(parse_integer(words[6])),
                     .rows_vanish = words[7] == "vanish",
                     .ahead = unless_damaged(parse_integer(words[8])),
                     .polling = std::string(stored.substr(bar + 3))};
}

std::string LogPosition::text() const {
  return fmt::format("cdc {} {} {} {} {} {} {} {} | {}", slot, format_lsn(lsn), skip, publication, handover,
                     log_only, rows_vanish ? "vanish" : "stay", ahead, polling);
}

}  // namespace outferry::postgres
