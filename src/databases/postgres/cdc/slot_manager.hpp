#pragma once

#include <optional>
#include <string>
#include <vector>

#include "databases/postgres/cdc/capture.hpp"
#include "databases/postgres/cdc/publication.hpp"
#include "databases/postgres/cdc/slot.hpp"
#include "databases/postgres/cdc/stream.hpp"
#include "store/sql/positions.hpp"

namespace outferry::postgres::cdc {

// The user's settings for the slot. Each is empty unless given.
struct SlotSettings {
  std::string slot;  // another program's slot, to take over
  std::string publication;
  std::optional<Lsn> accepted_gap;
};

// Throws ConfigError unless another program's slot can be read, now or once that program has stopped.
const Slot& require_slot_to_take(const std::string& name, const std::optional<Slot>& slot);

// Creates, checks and repairs one pipeline's publication and slot. The server says nothing when either has
// left events out, so both are compared with the stored position.
class SlotManager {
 public:
  SlotManager(const SlotSettings& settings, sql::Connection& connection, Capture& capture, ShardId shard);

  const std::string& slot() const { return slot_; }
  const Publication& publication() const { return publication_; }

  // Throws ConfigError if going on from the stored position would lose events. Returns warnings.
  std::vector<std::string> check();

  // Creates the publication and the slot, or recreates them after a gap. Returns the position to read from,
  // which is stored by then. Changes nothing unless `start.position` is the stored position.
  LogPosition establish(const Address& address, const ReaderStart& start, Stream& stream);

  // Throws if the slot and the publication no longer have all that follows the position.
  void require_unbroken(const LogPosition& position);

 private:
  struct State {
    std::optional<Slot> slot;
    sql::StoredPosition stored;
  };
  State read_state();
  std::string find_break(const std::optional<Slot>& slot, const LogPosition& position);
  void require_same_slot(const LogPosition& position);
  std::string require_table_suffices(const std::string& cause, const LogPosition& position);
  void replace(const Address& address, const ReaderStart& start, Stream& stream, const std::string& cause,
               LogPosition& position);
  void take_over(const std::optional<Slot>& slot, LogPosition& position);
  void create(const Address& address, const ReaderStart& start, Stream& stream, LogPosition& position,
              std::optional<Lsn> kept_slot);
  void store(const State& old, const LogPosition& position);
  void log(const std::string& text) const;

  const SlotSettings& settings_;
  sql::Connection& connection_;
  Capture& capture_;
  ShardId shard_;
  std::string slot_;
  Publication publication_;
};

}  // namespace outferry::postgres::cdc
