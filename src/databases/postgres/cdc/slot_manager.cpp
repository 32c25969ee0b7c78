#include "databases/postgres/cdc/slot_manager.hpp"

#include <utility>

#include "support/log.hpp"

namespace outferry::postgres::cdc {
namespace {

using namespace std::chrono_literals;

constexpr auto copy_timeout = 6h;

std::string fingerprint_of(sql::Connection& connection, const Publication& publication) {
  return connection.run({"SELECT (?)", publication.fingerprint()}).value().string();
}

std::string name_oldest_writer(sql::Connection& connection) {
  const auto oldest = connection.run(
      R"(
      SELECT coalesce('backend ' || pid, 'a prepared transaction') FROM pg_locks
      WHERE locktype = 'transactionid' AND granted AND mode = 'ExclusiveLock'
      ORDER BY age(transactionid) DESC LIMIT 1)");
  return oldest.rows.empty() ? "a transaction" : oldest.value().string();
}

}  // namespace

// A missing slot is an error and is not created: a new slot would silently skip the events that the intended
// one holds.
const Slot& require_slot_to_take(const std::string& name, const std::optional<Slot>& slot) {
  if (slot && !slot->is_lost && slot->is_pgoutput && slot->confirmed != 0) return *slot;
  throw ConfigError("slot {} {}; correct --slot, or leave it out to start from the table", name,
                    slot ? "is invalidated or does not use pgoutput" : "does not exist in this database");
}

SlotManager::SlotManager(const SlotSettings& settings, sql::Connection& connection, Capture& capture,
                         ShardId shard)
    : settings_(settings),
      connection_(connection),
      capture_(capture),
      shard_(std::move(shard)),
      slot_(settings.slot.empty()
                ? name_slot(connection, shard_.pipeline, capture.is_managed() ? "" : capture.table())
                : settings.slot),
      publication_{settings.publication.empty() ? slot_ : settings.publication, capture.table(),
                   settings.publication.empty()} {}

void SlotManager::log(const std::string& text) const { log::write(log::Level::warn, text, shard_.pipeline); }

// The slot is read before the position. A leader confirms to the slot only what it has stored, so in this
// order the slot never seems to be ahead.
SlotManager::State SlotManager::read_state() {
  return {find_slot(connection_, slot_), sql::read_position(connection_, shard_)};
}

std::string SlotManager::find_break(const std::optional<Slot>& slot, const LogPosition& position) {
  if (!slot) return fmt::format("slot {} was dropped, or lost in a failover or a restore", position.slot);
  if (slot->is_lost) return fmt::format("slot {} was invalidated by the server", slot_);
  if (slot->confirmed == 0 || slot->confirmed > position.lsn || !slot->is_pgoutput) {
    return fmt::format("slot {} was recreated or moved on, to {}", slot_, format_lsn(slot->confirmed));
  }
  if (fingerprint_of(connection_, publication_) != position.publication) {
    return fmt::format("publication {} was dropped, recreated or altered", publication_.name);
  }
  return {};
}

void SlotManager::require_same_slot(const LogPosition& position) {
  if (position.slot == slot_) return;
  // Another name is accepted if the old slot is gone, since the relay's own slot has a new name after a
  // restore. A slot taken over from another program is never replaced after a gap.
  if (!find_slot(connection_, position.slot) && (settings_.slot.empty() || !position.has_slot())) return;
  throw ConfigError(
      "pipeline {} reads through slot {}, which belongs to another --table or --slot; restore those "
      "settings, or "
      "use a new pipeline name",
      shard_.pipeline, position.slot);
}

// Throws ConfigError unless the table can fill the gap, or the user has accepted the gap. Returns what to
// tell the operator.
std::string SlotManager::require_table_suffices(const std::string& cause, const LogPosition& position) {
  const auto missing = capture_.find_missing(position);
  if (missing.empty()) return cause + "; filling the gap from the table, which may send some events again";
  if (settings_.accepted_gap == position.lsn) {
    return fmt::format("{}; going on from the table as told, though {}", cause, missing);
  }
  throw ConfigError(
      "{}, so the log after {} cannot be read, and {}; send those events again from the application, and go "
      "on "
      "with the rows that remain by adding --accept-gap {}",
      cause, format_lsn(position.lsn), missing, format_lsn(position.lsn));
}

std::vector<std::string> SlotManager::check() {
  const State state = read_state();
  const auto position = LogPosition::parse(state.stored.text);
  if (!position) return {};
  require_same_slot(*position);
  if (!position->has_slot()) return {};
  if (const auto cause = find_break(state.slot, *position); !cause.empty()) {
    return {require_table_suffices(cause, *position)};
  }
  if (auto danger = find_slot_danger(slot_, state.slot.value_or(Slot{}))) return {std::move(*danger)};
  return {};
}

void SlotManager::require_unbroken(const LogPosition& position) {
  if (const auto cause = find_break(find_slot(connection_, slot_), position); !cause.empty()) {
    throw Error("{}", cause);
  }
}

LogPosition SlotManager::establish(const Address& address, const ReaderStart& start, Stream& stream) {
  const State state = read_state();
  const auto& slot = state.slot;
  if (state.stored.text != start.position) throw Error("the lease was lost to another relay");
  LogPosition position = LogPosition::parse(state.stored.text).value_or(LogPosition{});
  require_same_slot(position);

  if (position.has_slot()) {
    const auto cause = find_break(slot, position);
    if (cause.empty()) {
      free_slot(connection_, slot_);
      return position;
    }
    replace(address, start, stream, cause, position);
  } else if (const bool is_repaired = publication_.repair(connection_); !settings_.slot.empty()) {
    take_over(slot, position);
  } else {
    // A usable slot is kept. It was left by a relay that died after creating it, and may have events that the
    // table has not.
    const bool keeps = slot && !is_repaired && !slot->is_lost && slot->confirmed != 0 && slot->is_pgoutput;
    keeps ? free_slot(connection_, slot_) : drop_slot(connection_, slot_);
    create(address, start, stream, position, keeps ? std::optional(slot->confirmed) : std::nullopt);
  }
  store(state, position);
  connection_.run("SELECT pg_advisory_unlock_all()::text");
  return position;
}

void SlotManager::replace(const Address& address, const ReaderStart& start, Stream& stream,
                          const std::string& cause, LogPosition& position) {
  log(require_table_suffices(cause, position));
  // The lock makes outferry.emit() write rows until the new position is stored. Before then, an event emitted
  // into the new slot would count as lost with the old one.
  if (capture_.is_managed()) connection_.run({"SELECT pg_advisory_lock(?)::text", sql::Raw{emit_lock}});
  const LogPosition before = position;
  if (!capture_.is_managed() && before.slot != slot_) {
    connection_.run({"UPDATE {handover} SET slot = ? WHERE slot = ?", slot_, before.slot});
  }
  publication_.repair(connection_);
  drop_slot(connection_, slot_);
  create(address, start, stream, position, std::nullopt);
  // The check is repeated, because a row may have been deleted, or an event emitted into the old slot,
  // meanwhile.
  require_table_suffices(cause, before);
}

void SlotManager::take_over(const std::optional<Slot>& slot, LogPosition& position) {
  const Slot& theirs = require_slot_to_take(slot_, slot);
  if (theirs.is_active) throw ConfigError("slot {} is in use; stop the program that reads it", slot_);
  position.slot = slot_;
  position.lsn = theirs.confirmed;
  position.publication = fingerprint_of(connection_, publication_);
  position.handover = LogPosition::none;
}

// The publication must be older than the slot, since the log is decoded with the catalog as it was then.
void SlotManager::create(const Address& address, const ReaderStart& start, Stream& stream,
                         LogPosition& position, std::optional<Lsn> kept_slot) {
  const bool wants_rows = position.has_slot() || position.handover != LogPosition::none;
  position.slot = slot_;
  position.publication = fingerprint_of(connection_, publication_);
  if (!kept_slot) position.log_only = capture_.count_log_only();

  // Beside a kept slot, a temporary one supplies the snapshot, since only a new slot has one. Rows written
  // between the two are sent twice.
  const auto name = kept_slot ? "outferry_snapshot_" + slot_.substr(slot_.rfind('_') + 1) : slot_;
  if (kept_slot) drop_slot(connection_, name);
  std::string blocker;
  const auto created = stream.create_slot(name, kept_slot.has_value(), [&] {
    if (const auto oldest = name_oldest_writer(connection_); oldest != std::exchange(blocker, oldest)) {
      log(fmt::format("the new slot waits until {} ends its transaction", oldest));
    }
  });
  if (wants_rows) {
    Connection at_slot(address, {.timeout = copy_timeout, .cancel = start.connect.cancel}, zone_of_log);
    at_slot.begin_at_snapshot(created.snapshot);
    capture_.begin_handover(at_slot, shard_.pipeline, position);
    at_slot.commit();
  }
  stream.release_snapshot();
  if (kept_slot) stream.drop_slot(name);
  position.lsn = kept_slot.value_or(created.start);
  position.skip = 0;
}

// Stores the position at once, since the ledger would do so only with its next renewal. The two cannot clash:
// the ledger leaves the position alone until a batch has been read.
void SlotManager::store(const State& old, const LogPosition& position) {
  if (!sql::replace_position(connection_, shard_, old.stored, position.text()))
    throw Error("the lease was lost to another relay");
}

}  // namespace outferry::postgres::cdc
