#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "databases/postgres/common/log_position.hpp"
#include "store/sql/store_hooks.hpp"

// Replication slots, as the catalog shows them. Only the present database's are ever seen or touched.
namespace outferry::postgres::cdc {

// The advisory lock that makes outferry.emit() write rows while a relay holds it.
inline constexpr const char* emit_lock = "1869968486, 3";

struct Slot {
  Lsn confirmed = 0;  // zero while the slot is being created
  bool is_lost = false;
  bool is_active = false;
  bool is_pgoutput = true;
  std::optional<std::int64_t> retained_bytes;
  std::optional<std::int64_t> bytes_until_lost;
};

// The name of a pipeline's slot. The name also tells databases apart, because slots belong to the whole
// cluster. `table` is empty for the managed table.
std::string name_slot(sql::Connection& connection, const std::string& pipeline, const std::string& table);

std::optional<Slot> find_slot(sql::Connection& connection, const std::string& name);
// Ends the session that has the slot, such as that of a frozen relay.
void free_slot(sql::Connection& connection, const std::string& name);
void drop_slot(sql::Connection& connection, const std::string& name);

// Whether the session that has the slot is at work, rather than waiting for the log or for its client.
bool is_decoding(sql::Connection& connection, const std::string& name);

// A warning if the slot is near the server's limit.
std::optional<std::string> find_slot_danger(const std::string& name, const Slot& slot);

// Throws ConfigError, with the fix, unless the server and the role allow logical replication.
void require_logical_replication(sql::Connection& connection);

const sql::SlotCleanup& slot_cleanup();

}  // namespace outferry::postgres::cdc
