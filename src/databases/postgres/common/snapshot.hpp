#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace outferry::postgres {

// The value of a pg_snapshot: the transactions below `next` have finished, except the running ones.
struct Snapshot {
  std::int64_t next = 1;
  std::set<std::int64_t> running;

  // Parses a pg_snapshot. Empty for text that the server would refuse.
  static std::optional<Snapshot> parse(std::string_view text);
  // Like parse(), but throws Error for such text.
  static Snapshot from_server(std::string_view text);
  std::string text() const;

  // The same snapshot, except that no transaction from `id` on has finished.
  Snapshot before(std::int64_t id) const;
  // The snapshot in which only those transactions have finished that had in both.
  Snapshot common_with(const Snapshot& other) const;
};

}  // namespace outferry::postgres
