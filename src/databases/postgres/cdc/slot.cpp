#include "databases/postgres/cdc/slot.hpp"

#include <algorithm>
#include <cctype>

#include "databases/postgres/cdc/publication.hpp"
#include "databases/postgres/common/log_only.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::postgres::cdc {
namespace {

sql::Statement slot_named(const std::string& name) {
  return {"pg_replication_slots AS slot WHERE slot_name = ? AND database = current_database()", name};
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
      is_final && connection.select_number({"SELECT pg_try_advisory_xact_lock(?)", sql::Raw{emit_lock}}) == 0;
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
  // The slot is dropped last, because no rollback brings a slot back.
  drop_slot(connection, slot);
}

// Drops a pipeline's slot, with its own publication and handover rows, once the pipeline polls or is removed.
class Cleanup final : public sql::SlotCleanup {
 public:
  void check_switch_to_polling(sql::Connection& connection, const std::string& position) const override {
    if (const auto parsed = LogPosition::parse(position))
      require_nothing_left_in_log(connection, *parsed, false);
  }

  std::string switch_to_polling(sql::Connection& connection, const std::string& position) const override {
    const auto parsed = LogPosition::parse(position);
    if (!parsed) return position;
    require_nothing_left_in_log(connection, *parsed, true);
    give_up_slot(connection, parsed->slot);
    return parsed->polling;
  }

  void drop(sql::Connection& connection, const std::string& pipeline,
            const std::vector<std::string>& positions,
            const std::vector<std::string>& other_pipelines) const override {
    for (const auto& position : positions) {
      if (const auto slot = slot_in(position)) give_up_slot(connection, *slot);
    }
    // Any slot that name_slot() can have given this pipeline is dropped too, because a damaged position names
    // no slot.
    const auto readable = readable_part(pipeline);
    if (std::ranges::count(other_pipelines, readable, readable_part) > 0) return;
    const auto slots =
        connection.run({"SELECT slot_name::text FROM pg_replication_slots WHERE database = "
                        "current_database() AND slot_name ~ ?",
                        "^outferry_(events|table)_" + readable + "_[0-9a-f]{12}$"});
    for (const auto& slot : slots.texts()) give_up_slot(connection, slot);
  }

 private:
  static std::optional<std::string> slot_in(const std::string& position) try {
    const auto parsed = LogPosition::parse(position);
    return parsed ? std::optional(parsed->slot) : std::nullopt;
  } catch (const ConfigError&) {
    return std::nullopt;
  }
};

}  // namespace

std::string name_slot(sql::Connection& connection, const std::string& pipeline, const std::string& table) {
  const auto digest = connection.run({R"(
      SELECT left(encode(sha256(convert_to(concat_ws('/', (SELECT id FROM {outbox}), oid, ?, ?), 'UTF8')), 'hex'), 12)
      FROM pg_database WHERE datname = current_database())",
                                      pipeline, table});
  return fmt::format("{}{}_{}", table.empty() ? managed_slot_prefix : "outferry_table_",
                     readable_part(pipeline), digest.value().text);
}

std::optional<Slot> find_slot(sql::Connection& connection, const std::string& name) {
  // invalidation_reason is read through to_jsonb(), since PostgreSQL 17 added it.
  const auto found = connection.run({R"(
      SELECT (confirmed_flush_lsn - '0/0')::bigint AS confirmed,
             wal_status = 'lost' OR to_jsonb(slot) ->> 'invalidation_reason' IS NOT NULL AS is_lost, active,
             plugin = 'pgoutput' AS is_pgoutput, (pg_current_wal_lsn() - restart_lsn)::bigint AS retained, safe_wal_size
      FROM ?)",
                                     slot_named(name)});
  if (found.rows.empty()) return std::nullopt;
  const sql::Row row = found.rows[0];
  return Slot{static_cast<Lsn>(row["confirmed"].number),
              row["is_lost"].is_true(),
              row["active"].is_true(),
              row["is_pgoutput"].is_true(),
              row["retained"].maybe_number(),
              row["safe_wal_size"].maybe_number()};
}

void free_slot(sql::Connection& connection, const std::string& name) {
  connection.run({"SELECT pg_terminate_backend(active_pid, 2000) FROM ? AND active", slot_named(name)});
}

void drop_slot(sql::Connection& connection, const std::string& name) {
  free_slot(connection, name);
  connection.run({"SELECT pg_drop_replication_slot(slot_name)::text FROM ?", slot_named(name)});
}

bool is_decoding(sql::Connection& connection, const std::string& name) {
  return connection.has_rows({R"(
      SELECT 1 FROM pg_stat_activity
      WHERE pid = (SELECT active_pid FROM ?) AND state = 'active'
        AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity'))",
                              slot_named(name)});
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
      R"(
      SELECT current_setting('wal_level') AS wal_level, current_setting('synchronous_standby_names') AS standbys,
             quote_ident(current_user) AS role,
             rolsuper OR rolreplication OR EXISTS (
               SELECT FROM pg_roles AS granted
               WHERE granted.rolname = 'rds_replication' AND pg_has_role(granted.oid, 'member')) AS may_replicate
      FROM pg_roles WHERE rolname = current_user)");
  const sql::Row row = server.rows[0];
  if (row["wal_level"].text != "logical") {
    throw ConfigError(
        "CDC needs wal_level = logical, and the server has {}; run ALTER SYSTEM SET wal_level = logical and "
        "restart it, or use --mode poll",
        row["wal_level"].text);
  }
  if (!row["may_replicate"].is_true()) {
    throw ConfigError("CDC needs a role that may replicate; run: ALTER ROLE {} REPLICATION;",
                      row["role"].text);
  }
  if (row["standbys"].text.find('*') != std::string_view::npos) {
    throw ConfigError(
        "synchronous_standby_names has a *, which would match the relay and make commits wait for it; list "
        "the "
        "standbys by name");
  }
}

const sql::SlotCleanup& slot_cleanup() {
  static const Cleanup cleanup;
  return cleanup;
}

}  // namespace outferry::postgres::cdc
