#include "databases/postgres/common/connection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "databases/postgres/common/row_policies.hpp"
#include "sql/first_answer.hpp"
#include "sql/lock_timeout.hpp"
#include "sql/shared_rows.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::postgres {
namespace {

using namespace std::chrono_literals;

constexpr sql::Dialect dialect{
    .table_prefix = "outferry.",
    .parameter_prefix = "$",
    .now = "(date_part('epoch', clock_timestamp()) * 1e6)::bigint",
    // The start time tells servers apart. The row is gone after a crash, and has another xmin after a
    // restore.
    .server =
        R"(
        (SELECT (date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint::text || '/' || xmin::text
         FROM outferry.incarnation))",
    .has_schema = "to_regclass('outferry.migrations') IS NOT NULL",
    .skip_locked = "FOR UPDATE SKIP LOCKED",
    .or_nothing = "ON CONFLICT DO NOTHING",
    .stamp = ", written_by = pg_current_xact_id()",
};

constexpr const char* begin_statement = "BEGIN ISOLATION LEVEL READ COMMITTED";
constexpr const char* select_server =
    "SELECT pg_is_in_recovery() AS is_standby, pg_postmaster_start_time() AS started_at";
constexpr int binary = 1;

sql::Statement set_all(const ServerSettings& settings, bool local) {
  return {"?, ?", sql::Raw{select_server}, sql::join(settings, ", ", [&](const auto& setting) {
            return sql::Statement("set_config(?, ?, ?)", setting.first, setting.second,
                                  sql::Raw{local ? "true" : "false"});
          })};
}

}  // namespace

const ServerSettings& pinned_formats() {
  static const ServerSettings settings{{"DateStyle", "ISO"},
                                       {"IntervalStyle", "postgres"},
                                       {"bytea_output", "hex"},
                                       {"extra_float_digits", "1"}};
  return settings;
}

void throw_if_failed(const PGresult* result, const PGconn* connection, std::string_view description) {
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return;
  const char* code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (code == nullptr) throw Error("{}: {}", description, last_error(connection));
  const std::string_view state = code;
  const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const char* routine = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
  // A policy's refusal is no ConfigError, because a new session will find out whether the new policy hides
  // anything.
  if (state == "42501" && is_policy_routine(routine != nullptr ? routine : "")) {
    throw Error("{}: {}; give the role \"{}\" BYPASSRLS, or a policy with USING (true)", description, message,
                PQuser(connection));
  }
  if (state == "42501") {
    throw ConfigError("{}: {}; GRANT it to the role \"{}\"", description, message, PQuser(connection));
  }
  if (state == "25006") throw ConfigError("{}: {}; connect to a writable primary", description, message);
  if (state.starts_with("42") || state == "3F000") throw ConfigError("{}: {}", description, message);
  if (state == "55P03" || state == "40P01") throw sql::LockTimeout("{}: {}", description, message);
  if (state == "57014") throw Timeout("{}: {}", description, message);
  throw Error("{}: {}", description, message);
}

Connection::Connection(const Address& address, const ConnectOptions& options, ServerSettings settings)
    : address_(address), options_(options), socket_(address, options.cancel) {
  options_.timeout = std::min<Duration>(options.timeout, sql::first_answer_timeout);
  const auto server = execute(
      {"?, pg_backend_pid() AS pid, ? AS is_bound", sql::Raw{select_server}, sql::Raw{is_bound_by_policies}},
      false);
  started_at_ = field(server, "started_at");
  require_same_primary(server);
  checks_policies_ = integer_from(field(server, "is_bound")) != 0;
  const auto timeout = std::to_string(options.timeout / 1ms);
  settings.insert({{"statement_timeout", timeout},
                   {"idle_in_transaction_session_timeout", timeout},
                   {"jit", "off"},
                   {"row_security", checks_policies_ ? "on" : "off"},
                   {"lock_timeout", "0"}});
  settings.insert(pinned_formats().begin(), pinned_formats().end());
  if (PQserverVersion(socket_.get()) >= transaction_timeout_since)
    settings.emplace("transaction_timeout", "0");
  if (!address.search_path().empty()) settings.emplace("search_path", address.search_path());
  // A pooler announces a process id of its own.
  pooled_ = integer_from(field(server, "pid")) != PQbackendPID(socket_.get());
  if (pooled_) {
    local_settings_ = set_all(settings, true);
  } else {
    settings.emplace("default_transaction_isolation", "read committed");
    settings.emplace("idle_session_timeout", "0");
    run(set_all(settings, false));
  }
  options_.timeout = options.timeout;
}

// Throws unless the server is the primary that this connection first reached. A pooler may give each
// transaction another server, and a standby lacks the newest rows.
void Connection::require_same_primary(const PgResult& server) const {
  if (integer_from(field(server, "is_standby")) != 0) {
    throw ConfigError("{} is a standby; connect to the primary, or list both hosts in the URL",
                      socket_.description());
  }
  if (field(server, "started_at") != started_at_) throw Error("the database was restarted or replaced");
}

void Connection::require_no_hiding_policy(const PgResult& found) const {
  if (PQntuples(found.get()) == 0) return;
  refuse_hiding_policy(field(found, "name"), field(found, "command"), PQuser(socket_.get()));
}

PgResult Connection::next_result_or_error() {
  while (socket_.flush() || PQisBusy(socket_.get()) != 0) {
    if (!socket_.wait_and_read(deadline_)) {
      address_.note_silence(socket_.get());
      throw Timeout("{} gave no answer within {}", socket_.description(), format_duration(options_.timeout));
    }
  }
  return PgResult(PQgetResult(socket_.get()));
}

PgResult Connection::next_result() {
  auto result = next_result_or_error();
  if (!result) return result;
  throw_if_failed(result.get(), socket_.get(), socket_.description());
  if (const int rows = PQntuples(result.get());
      PQresultStatus(result.get()) == PGRES_TUPLES_OK &&
      parse_integer(PQcmdTuples(result.get())).value_or(rows) != rows) {
    sql::refuse_answer("fewer or more rows than it counted");
  }
  return result;
}

PgResult Connection::finish_statement() {
  PgResult last;
  while (auto result = next_result()) last = std::move(result);
  return last;
}

void Connection::send(const sql::Statement& statement, bool prepare) {
  const auto rendered = statement.render(dialect);
  const BinaryParameters parameters(rendered.parameters);
  const auto count = static_cast<int>(parameters.values.size());
  const std::vector<int> formats(count, binary);
  if (!prepare) {
    socket_.require(PQsendQueryParams(socket_.get(), rendered.text.c_str(), count, parameters.types.data(),
                                      parameters.values.data(), parameters.lengths.data(), formats.data(),
                                      binary));
    return;
  }
  auto& name = prepared_names_[rendered.text];
  if (name.empty()) {
    name = fmt::format("outferry_{}", prepared_names_.size());
    socket_.require(
        PQsendPrepare(socket_.get(), name.c_str(), rendered.text.c_str(), count, parameters.types.data()));
    finish_statement();
  }
  socket_.require(PQsendQueryPrepared(socket_.get(), name.c_str(), count, parameters.values.data(),
                                      parameters.lengths.data(), formats.data(), binary));
}

// Through a pooler, settings last only for a transaction. A pipeline keeps that transaction, and the look at
// the row policies, to one round trip.
PgResult Connection::execute(const sql::Statement& statement, bool prepare) {
  start_clock();
  const bool needs_settings = pooled_ && PQtransactionStatus(socket_.get()) == PQTRANS_IDLE;
  const auto guard = checks_policies_ ? find_hiding_policy(statement.render(dialect).text) : std::nullopt;
  if (!needs_settings && !guard) {
    send(statement, prepare);
    return finish_statement();
  }
  socket_.require(PQenterPipelineMode(socket_.get()));
  if (needs_settings) {
    send(begin_statement, false);
    send(local_settings_, false);
  }
  send(statement, false);
  if (guard) send(*guard, false);
  if (needs_settings) send("COMMIT", false);
  socket_.require(PQpipelineSync(socket_.get()));
  if (needs_settings) {
    finish_statement();
    require_same_primary(finish_statement());
  }
  auto result = finish_statement();
  if (guard) require_no_hiding_policy(finish_statement());
  if (needs_settings) finish_statement();
  next_result();
  socket_.require(PQexitPipelineMode(socket_.get()));
  return result;
}

sql::Result Connection::run(const sql::Statement& statement) { return to_result(execute(statement, false)); }

sql::Result Connection::run_often(const sql::Statement& statement) {
  return to_result(run_prepared(statement));
}

std::vector<ConnectionLimit> Connection::limits() {
  if (pooled_) return {};
  const auto found = run(R"(
      SELECT concat_ws('/', pg_postmaster_start_time(), name, owner) AS scope, name, connections FROM (
        SELECT 'max_connections' AS name, '' AS owner,
               current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
                 AS connections
        UNION ALL SELECT 'the role''s CONNECTION LIMIT', rolname::text, rolconnlimit
        FROM pg_roles WHERE rolname = session_user AND NOT rolsuper
        UNION ALL SELECT 'the database''s CONNECTION LIMIT', datname::text, datconnlimit
        FROM pg_database WHERE datname = current_database()
      ) AS limits WHERE connections >= 0)");
  std::vector<ConnectionLimit> all;
  for (const sql::Row row : found.rows)
    all.push_back({row["scope"].string(), row["name"].string(), row["connections"].number});
  return all;
}

void Connection::run_script(std::string_view statements) {
  start_clock();
  socket_.require(PQsendQuery(socket_.get(), std::string(statements).c_str()));
  finish_statement();
}

void Connection::begin(Purpose purpose) {
  run_script(begin_statement);
  if (pooled_) require_same_primary(execute(local_settings_, false));
  if (purpose != Purpose::migrate) return;
  // Notices are turned off, since a client that has stopped reading them could stall the server while it
  // holds locks.
  run_script(fmt::format(
      R"(
      SET LOCAL client_min_messages = error; SET LOCAL idle_in_transaction_session_timeout = {};
      SELECT pg_advisory_xact_lock(1869968486, 0); SET LOCAL lock_timeout = {})",
      sql::migration_idle_timeout / 1ms, sql::migration_lock_timeout / 1ms));
}

// The snapshot comes before the settings, because it must precede the transaction's first query.
void Connection::begin_at_snapshot(std::string_view snapshot) {
  run_script(fmt::format("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT {}",
                         enclosed(snapshot, '\'')));
  if (pooled_) require_same_primary(execute(local_settings_, false));
}

void Connection::commit() {
  if (PQtransactionStatus(socket_.get()) != PQTRANS_IDLE) run_script("COMMIT");
}

// Until a table that has just grown is analysed, the planner expects fewer rows than the limit, and so reads
// and sorts them all for each page. The subquery hides the limit, which makes it follow the index.
sql::Statement Connection::page_limit(std::int64_t rows) const {
  return {"LIMIT (SELECT ?)", sql::literal(rows)};
}

// The value as a literal, with the type that it would have as a parameter.
std::string Connection::literal(const sql::Value& value) const {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return fmt::format("'{}'::bigint", *number);
  if (const auto* blob = std::get_if<sql::Blob>(&value)) {
    return fmt::format("decode('{}', 'hex')", to_hex(blob->bytes));
  }
  const auto text = sql::text_in(value);
  if (!text) return "NULL";
  const Handle<char, PQfreemem> quoted(PQescapeLiteral(socket_.get(), text->data(), text->size()));
  socket_.require(quoted != nullptr);
  return fmt::format("{}::text", quoted.get());
}

// The values are written as literals, because only a query without parameters can carry its COMMIT in the
// same message. `max_rows` is enforced by a subquery that gives two rows, an error that releases the
// transaction's locks at once.
std::int64_t Connection::run_last(const sql::Statement& write, std::int64_t max_rows) {
  constexpr const char* script = R"(SET LOCAL lock_timeout = '50ms';
      WITH changed AS ({} RETURNING 1)
      SELECT n, (SELECT 1 UNION ALL SELECT 2 WHERE n > {}) FROM (SELECT count(*) AS n FROM changed) AS counted;
      COMMIT)";
  const auto text = write.render(dialect, [&](const sql::Value& value) { return literal(value); });
  if (const auto guard = checks_policies_ ? find_hiding_policy(text) : std::nullopt)
    require_no_hiding_policy(execute(*guard, false));
  start_clock();
  socket_.require(PQsendQuery(socket_.get(), fmt::format(script, text, max_rows).c_str()));
  std::int64_t changed = 0;
  while (const auto result = next_result_or_error()) {
    const char* code = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
    const std::string_view state = code != nullptr ? code : "";
    if (state == "21000") throw sql::TooManyRows();
    if (state == "55P03" || state == "40P01") {
      finish_statement();
      run_script("ROLLBACK");
      throw sql::RowsLocked("{}: another transaction keeps rows of the outbox locked; end it",
                            socket_.description());
    }
    throw_if_failed(result.get(), socket_.get(), socket_.description());
    if (PQntuples(result.get()) == 1) changed = parse_integer(field(result, "n")).value_or(0);
  }
  return changed;
}

bool Connection::stores_unicode() const {
  const char* encoding = PQparameterStatus(socket_.get(), "server_encoding");
  return encoding != nullptr && std::string_view(encoding) == "UTF8";
}

std::string Connection::identify_server() {
  if (const auto known = run("SELECT {server}"); !known.value().is_null) return known.value().string();
  run("INSERT INTO {incarnation} DEFAULT VALUES {or_nothing}");
  return run("SELECT {server}").value().string();
}

// Only a session that waits for its client is ended, or two relays whose claims are slow would end each
// other's for ever. The idle-in-transaction timeout ends such a session too, but later, and not if it froze
// in mid-message.
void Connection::terminate_lock_holder(const sql::Statement& rows) {
  run({R"(
      SELECT pg_terminate_backend(a.pid)
      FROM (SELECT xmax AS locker FROM ?) AS locked JOIN pg_stat_activity a ON a.backend_xid = locker
      WHERE a.usename = current_user AND a.wait_event_type = 'Client'
        AND a.state_change < clock_timestamp() - interval '500 ms')",
       rows});
  // On a primary that has been replaced, the lock is kept for good by a commit that waits for the lost
  // standby. Reads are still answered there, so no deadline would make the relay try another host.
  if (!has_rows({R"(
          SELECT 1 FROM pg_stat_activity
          WHERE datname = current_database() AND application_name = current_setting('application_name')
            AND wait_event = 'SyncRep' AND query_start < clock_timestamp() - ? * interval '1 ms')",
                 sql::literal(options_.timeout / 1ms)}))
    return;
  address_.note_silence(socket_.get());
  throw Timeout("{} has kept a commit waiting for a synchronous standby for over {}", socket_.description(),
                format_duration(options_.timeout));
}

bool Connection::wait_for_notification(Instant deadline) {
  bool notified = false;
  do {
    while (Handle<PGnotify, PQfreemem>(PQnotifies(socket_.get()))) notified = true;
  } while (!notified && socket_.wait_and_read(deadline));
  return notified;
}

}  // namespace outferry::postgres
