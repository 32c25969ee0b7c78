#include "databases/postgres/cdc/slot.hpp"

#include <algorithm>
#include <cctype>

#include "databases/postgres/cdc/managed_capture.hpp"
#include "databases/postgres/cdc/publication.hpp"
#include "support/text.hpp"

namespace outferry::postgres::cdc {
namespace {

sql::Statement slot_named(const std::string& name) {
  return {"pg_replication_slots AS slot WHERE slot_name = ? AND database = current_database()", name};
}

std::optional<std::int64_t> maybe_number(const sql::Cell& cell) {
  return cell.is_null ? std::nullopt : std::optional(cell.number);
}

void require_nothing_left_in_log(sql::Connection& connection, const LogPosition& position, bool is_final) {
  constexpr const char* refusal = "the pipeline cannot switch to polling";
  if (position.rows_vanish) {
    throw ConfigError("{}: the application deletes rows before they could be polled; keep --mode cdc",
                      refusal);
  }
  if (!position.slot.starts_with(managed_slot_prefix)) return;
  // Until this transaction ends, outferry.emit() writes rows.
  const bool is_emitting =
      is_final &&
      connection.run({"SELECT pg_try_advisory_xact_lock(?)", sql::Raw{emit_lock}}).value().number == 0;
  if (is_emitting || count_log_only(connection) != position.log_only) {
    throw ConfigError(
        "{}: its slot holds events that are in no table, from outferry.emit() or from rows deleted at once; "
        "make "
        "the application keep rows with outferry.publish(), then run once more with --mode cdc --once",
        refusal);
  }
}

std::string readable_part(std::string_view pipeline) {
  auto readable = lowercase(pipeline).substr(0, 30);
  std::ranges::replace_if(
      readable, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return readable;
}

void give_up_slot(sql::Connection& connection, const std::string& slot) {
  if (!slot.starts_with(managed_slot_prefix)) connection.run({"DELETE FROM {handover} WHERE slot = ?", slot});
  drop_own_publication(connection, slot);
  // Last, because no rollback brings a slot back.
  drop_slot(connection, slot);
}

}  // namespace

std::string name_slot(sql::Connection& connection, const std::string& pipeline, const std::string& table) {
  const auto digest = connection.run(
      {"SELECT left(encode(sha256(convert_to(concat_ws('/', (SELECT id FROM {outbox}), oid, ?, ?), 'UTF8')), "
       "'hex'), 12) FROM pg_database WHERE datname = current_database()",
       pipeline, table});
  return fmt::format("{}{}_{}", table.empty() ? managed_slot_prefix : "outferry_table_",
                     readable_part(pipeline), digest.value().text);
}

std::optional<Slot> find_slot(sql::Connection& connection, const std::string& name) {
  // PostgreSQL 17 added invalidation_reason.
  const auto found = connection.run(
      {"SELECT (confirmed_flush_lsn - '0/0')::bigint, wal_status = 'lost' OR to_jsonb(slot) ->> "
       "'invalidation_reason' IS NOT NULL, active, plugin = 'pgoutput', (pg_current_wal_lsn() - "
       "restart_lsn)::bigint, safe_wal_size FROM ?",
       slot_named(name)});
  if (found.rows.empty()) return std::nullopt;
  const sql::Row row = found.rows[0];
  return Slot{static_cast<Lsn>(row[0].number),
              row[1].number != 0,
              row[2].number != 0,
              row[3].number != 0,
              maybe_number(row[4]),
              maybe_number(row[5])};
}

void free_slot(sql::Connection& connection, const std::string& name) {
  connection.run({"SELECT pg_terminate_backend(active_pid, 2000) FROM ? AND active", slot_named(name)});
}

void drop_slot(sql::Connection& connection, const std::string& name) {
  free_slot(connection, name);
  connection.run({"SELECT pg_drop_replication_slot(slot_name)::text FROM ?", slot_named(name)});
}

void drop_slots_named_after(sql::Connection& connection, const std::string& pipeline) {
  const auto readable = readable_part(pipeline);
  const auto others = connection.run("SELECT name FROM {pipelines}");
  const auto is_namesake = [&](sql::Row row) { return readable_part(row[0].text) == readable; };
  if (std::ranges::any_of(others.rows, is_namesake)) return;
  const auto slots =
      connection.run({"SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database() "
                      "AND slot_name ~ ?",
                      "^outferry_(events|table)_" + readable + "_[0-9a-f]{12}$"});
  for (const sql::Row row : slots.rows) give_up_slot(connection, row[0].string());
}

bool is_decoding(sql::Connection& connection, const std::string& name) {
  return !connection
              .run({"SELECT 1 FROM pg_stat_activity WHERE pid = (SELECT active_pid FROM ?) AND "
                    "state = 'active' AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')",
                    slot_named(name)})
              .rows.empty();
}

std::optional<std::string> find_slot_danger(const std::string& name, const Slot& slot) {
  if (!slot.bytes_until_lost || *slot.bytes_until_lost > slot.retained_bytes.value_or(0)) return std::nullopt;
  return fmt::format(
      "slot {} retains {} MB of WAL and can be invalidated after {} MB more; let the pipeline catch up, or "
      "raise "
      "max_slot_wal_keep_size",
      name, slot.retained_bytes.value_or(0) >> 20, std::max<std::int64_t>(*slot.bytes_until_lost, 0) >> 20);
}

void require_logical_replication(sql::Connection& connection) {
  const auto server = connection.run(
      "SELECT current_setting('wal_level'), current_setting('synchronous_standby_names'), "
      "quote_ident(current_user), rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles AS granted "
      "WHERE "
      "granted.rolname = 'rds_replication' AND pg_has_role(granted.oid, 'member')) "
      "FROM pg_roles WHERE rolname = current_user");
  const sql::Row row = server.rows[0];
  if (row[0].text != "logical") {
    throw ConfigError(
        "CDC needs wal_level = logical, and the server has {}; run ALTER SYSTEM SET wal_level = logical and "
        "restart it, or use --mode poll",
        row[0].text);
  }
  if (row[3].number == 0) {
    throw ConfigError("CDC needs a role that may replicate; run: ALTER ROLE {} REPLICATION;", row[2].text);
  }
  if (row[1].text.find('*') != std::string_view::npos) {
    throw ConfigError(
        "synchronous_standby_names has a *, which would match the relay and make commits wait for it; list "
        "the "
        "standbys by name");
  }
}

std::string leave_log(sql::Connection& connection, std::string position, sql::Connection::Leaving how) {
  using Leaving = sql::Connection::Leaving;
  std::optional<LogPosition> parsed;
  try {
    parsed = LogPosition::parse(position);
  } catch (const ConfigError&) {
    // A pipeline whose position is damaged can still be removed.
    if (how != Leaving::abandon) throw;
  }
  if (!parsed) return position;
  if (how != Leaving::abandon) require_nothing_left_in_log(connection, *parsed, how != Leaving::rehearse);
  if (how != Leaving::rehearse) give_up_slot(connection, parsed->slot);
  return parsed->polling;
}

}  // namespace outferry::postgres::cdc
