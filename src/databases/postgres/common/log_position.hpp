#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "databases/postgres/common/lsn.hpp"

namespace outferry::postgres {

// The position of a CDC pipeline: which events of the log are done, and what it takes to go on from the table
// should the log be lost.
struct LogPosition {
  static constexpr std::string_view none = "-";
  static constexpr std::string_view all_rows = "all";  // the handover before there is a slot

  std::string slot{none};
  // The transactions that commit before `lsn` are done, and so are `skip` events of the one that commits
  // there.
  Lsn lsn = 0;
  std::int64_t skip = 0;
  std::string publication{none};  // changes whenever the publication may have left rows out
  // What remains to be sent of the rows that are older than the slot. Only their Capture understands it.
  std::string handover{none};
  std::int64_t log_only = 0;  // the value of Capture::count_log_only() that `lsn` has passed
  bool rows_vanish = false;   // a row was gone from the table by the time the log brought it
  std::int64_t ahead = 0;     // rows that are done, though `polling` has not passed them
  std::string polling;        // a position that a polling reader could go on from

  bool has_slot() const { return lsn != 0; }

  static bool is_one(std::string_view stored) { return stored.starts_with("cdc "); }
  // Parses text(). Empty for the position of another kind of reader. The trigger on outferry.events reads
  // this text too.
  static std::optional<LogPosition> parse(std::string_view stored);
  std::string text() const;
  // How the text of every position in this slot begins.
  static std::string start_of_text(std::string_view slot) { return "cdc " + std::string(slot) + " "; }

  bool operator==(const LogPosition&) const = default;
};

}  // namespace outferry::postgres
