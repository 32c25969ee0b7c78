#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/reader.hpp"
#include "core/shard.hpp"
#include "sources/envelope_style.hpp"
#include "sources/row_filter.hpp"
#include "support/connect_options.hpp"
#include "support/options.hpp"

namespace outferry {

namespace history {
class StoredEvents;
}
class EventSearch;
class LogSlot;
class Pruning;
class RowMarker;
class Schedule;
class Sharding;
class TableFacts;

// Which outbox a pipeline reads, and how. A database validates these settings without connecting.
struct SourceSettings {
  // The settings that are kept with the pipeline, so that commands such as `status` can open the source
  // without the relay's config.
  std::map<std::string, std::string> stored;
  std::optional<std::string> user_table;  // empty for the managed table, which outferry itself creates
  RowFilters filters;                     // which rows of that table
  bool can_be_sharded = false;
  bool must_stay_awake = false;  // as the reader of a log must, or the server would keep ever more of it
  Options options;               // as the user gave them; Session::open_source() takes them again
};

// The highest max_event_bytes that a pipeline can have.
inline constexpr std::int64_t largest_event_bytes = 512 << 20;

struct ReaderStart {
  ShardId shard;
  std::string position;
  std::string server;  // the identity of the server that granted the lease; no other may be read
  std::int64_t max_event_bytes;
  ConnectOptions connect;
};

// The events that a position has not passed.
struct Backlog {
  // A count stops at this many events, which bounds its cost.
  static constexpr std::int64_t exact_up_to = 1'000'000;

  std::int64_t events = 0;
  bool is_estimate = false;
  std::optional<Timestamp> oldest;
};

// What only some sources can do. A pointer is null where the source cannot, and lasts as long as the source.
struct SourceFeatures {
  const Sharding* sharding = nullptr;
  TableFacts* table = nullptr;
  RowMarker* marker = nullptr;
  Pruning* pruning = nullptr;
  EventSearch* search = nullptr;
  history::StoredEvents* history = nullptr;
  LogSlot* log_slot = nullptr;
  Schedule* schedule = nullptr;
  EnvelopeStyle envelope_style = EnvelopeStyle::full;
};

// One outbox, read in one way, through the connection of the Session that opened it. Only that session's
// thread may call the methods, except for open_reader().
//
// A position is text that only the source understands. The empty position lies before the oldest event.
class Source {
 public:
  virtual ~Source() = default;

  virtual SourceFeatures features() = 0;

  // Throws ConfigError if the pipeline could not read the outbox this way. Returns warnings. Changes nothing.
  virtual std::vector<std::string> check(const std::string& pipeline) = 0;

  // The position that has passed all that is committed now. Returns nullopt if the outbox keeps its progress
  // as marks in its rows, which no position can skip.
  virtual std::optional<std::string> head_position() = 0;

  // The position to go on from, given the shard's stored one, which may predate a restore. Changes nothing.
  virtual std::string resume_position(const ShardId& shard, std::string stored) = 0;

  // Counts the events that `position` has not passed. `position` must come from resume_position().
  virtual Backlog backlog(const ShardId& shard, const std::string& position) = 0;
  // Whether a reader that starts at this stored position could have anything to do. Idle pipelines ask twice
  // a second, so a source should have a cheaper way than counting. A wrong true costs only a short term.
  virtual bool has_backlog(const ShardId& shard, const std::string& position) {
    return backlog(shard, position).events > 0;
  }

  // Opens a reader with a connection of its own. The thread that will read may call this, once the lease is
  // claimed.
  virtual std::unique_ptr<Reader> open_reader(const ReaderStart& start) = 0;
};

}  // namespace outferry
