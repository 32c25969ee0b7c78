#include "databases/postgres/common/snapshot.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "sql/odd_answer.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::postgres {

std::optional<Snapshot> Snapshot::parse(std::string_view text) {
  const auto parts = split(text, ':');
  if (parts.size() != 3) return std::nullopt;
  std::int64_t lowest = parse_integer(parts[0]).value_or(0);
  Snapshot snapshot{parse_integer(parts[1]).value_or(0)};
  if (lowest <= 0 || snapshot.next < lowest) return std::nullopt;
  if (parts[2].empty()) return snapshot;
  for (const auto word : split(parts[2], ',')) {
    const std::int64_t id = parse_integer(word).value_or(0);
    if (id < lowest || id >= snapshot.next) return std::nullopt;
    snapshot.running.insert(snapshot.running.end(), id);
    lowest = id;
  }
  return snapshot;
}

Snapshot Snapshot::from_server(std::string_view text) {
  if (auto snapshot = parse(text)) return std::move(*snapshot);
  sql::refuse_answer("a malformed snapshot");
}

std::string Snapshot::text() const {
  return fmt::format("{}:{}:{}", running.empty() ? next : *running.begin(), next, fmt::join(running, ","));
}

Snapshot Snapshot::before(std::int64_t id) const {
  return {std::min(next, id), {running.begin(), running.lower_bound(id)}};
}

Snapshot Snapshot::common_with(const Snapshot& other) const {
  Snapshot common = before(other.next);
  common.running.merge(other.before(next).running);
  return common;
}

}  // namespace outferry::postgres
