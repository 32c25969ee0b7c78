#pragma once

#include <array>
#include <sstream>

#include "outferry/detail/driver.hpp"

namespace outferry::detail {

// Whether a server of this version has innodb_snapshot_isolation, which came to three series at once.
inline bool has_snapshot_isolation(const std::string& server) {
  using Release = std::array<int, 3>;
  Release release{};
  char dot = 0;
  std::istringstream(server) >> release[0] >> dot >> release[1] >> dot >> release[2];
  const auto is_within = [&](Release first, Release end) { return first <= release && release < end; };
  return server.find("MariaDB") != std::string::npos &&
         (is_within({10, 6, 18}, {10, 7, 0}) || is_within({10, 11, 8}, {11, 0, 0}) ||
          release >= Release{11, 4, 2});
}

// What to put before a statement so that it sees rows committed since the transaction's snapshot. Under
// innodb_snapshot_isolation, MariaDB would instead roll the transaction back with error 1020.
inline std::string latest_rows_prefix(Driver& driver) {
  const bool has_setting = driver.dialect() == Dialect::mysql &&
                           has_snapshot_isolation(driver.execute("SELECT version()", {}).value);
  return has_setting ? "SET STATEMENT innodb_snapshot_isolation = OFF FOR " : "";
}

}  // namespace outferry::detail
