#include "databases/sqlite/connection.hpp"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <thread>
#include <utility>

#include "core/event.hpp"
#include "databases/sqlite/large_values.hpp"
#include "sql/lock_timeout.hpp"
#include "sql/shared_rows.hpp"
#include "support/error.hpp"

namespace outferry::sqlite {
namespace {

constexpr sql::Dialect dialect{
    .table_prefix = "outferry_",
    .parameter_prefix = "",
    .now = "CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER)",
    .server = "''",
    .has_schema = "EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'outferry_migrations')",
    .skip_locked = "",
    .or_nothing = "ON CONFLICT DO NOTHING",
    .stamp = "",
};

constexpr std::size_t max_prepared = 48;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::monostate /*null*/) const { return sqlite3_bind_null(statement, index); }
  int operator()(std::int64_t number) const { return sqlite3_bind_int64(statement, index, number); }
  // A null pointer would bind NULL.
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.empty() ? "" : text.data(), text.size(), nullptr,
                               SQLITE_UTF8);
  }
  int operator()(sql::Blob blob) const {
    return sqlite3_bind_blob64(statement, index, blob.bytes.empty() ? "" : blob.bytes.data(),
                               blob.bytes.size(), nullptr);
  }
};

}  // namespace

std::optional<std::string_view> column_bytes(sqlite3_stmt* row, int column) {
  const int type = sqlite3_column_type(row, column);
  if (type == SQLITE_NULL) return std::nullopt;
  const void* bytes =
      type == SQLITE_BLOB ? sqlite3_column_blob(row, column) : sqlite3_column_text(row, column);
  // A value that could not be copied would otherwise pass for an empty one.
  if (bytes == nullptr && sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM) throw std::bad_alloc();
  return std::string_view(static_cast<const char*>(bytes), sqlite3_column_bytes(row, column));
}

Connection::Connection(std::string path, const ConnectOptions& options)
    : path_(std::move(path)), options_(options) {
  if (!options.create && !std::filesystem::exists(path_)) {
    throw ConfigError("{} does not exist; correct the path, or create it with `outferry init`", path_);
  }
  sqlite3* opened = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (options.create ? SQLITE_OPEN_CREATE : 0);
  const int code = sqlite3_open_v2(path_.c_str(), &opened, flags, nullptr);
  db_.reset(opened);
  if (code != SQLITE_OK) fail(code);
  if (const int added = add_large_value_functions(db_.get()); added != SQLITE_OK) fail(added);
  // The busy handler is our own, because SQLite's sleeps longer each time, and would starve beside a busy
  // application.
  sqlite3_busy_handler(
      db_.get(), [](void* self, int) -> int { return static_cast<Connection*>(self)->wait_for_lock(); },
      this);
  // In WAL mode our commits are not synced, so the application never waits for a disk sync of ours. A power
  // cut can undo our last writes, which costs only duplicates.
  if (run("PRAGMA journal_mode").value().text == "wal") run("PRAGMA synchronous = NORMAL");
}

bool Connection::wait_for_lock() {
  if (Clock::now() >= deadline_ || (options_.cancel != nullptr && options_.cancel->is_raised())) return false;
  const Instant soon = Clock::now() + std::chrono::microseconds(500);
  std::this_thread::sleep_until(write_began_ ? pace_.next_try_at(soon, *write_began_) : soon);
  last_lock_try_ = Clock::now();
  return true;
}

void Connection::fail(int code) const {
  const char* message = sqlite3_errmsg(db_.get());
  switch (code & 0xFF) {
    case SQLITE_BUSY:
      throw sql::LockTimeout("{} stays locked; look for a long write transaction or a frozen process", path_);
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PERM:
      throw ConfigError("{}: {}; the file and its folder must exist and be writable", path_, message);
    case SQLITE_TOOBIG:
      throw ValueTooLarge(
          "{} holds a value of over {} bytes, so its row is damaged; correct or delete that row", path_,
          value_limit_);
    case SQLITE_NOTADB:
    case SQLITE_ERROR:
      throw ConfigError("{}: {}", path_, message);
    default:
      throw Error("{}: {}", path_, message);
  }
}

sqlite3_stmt* Connection::prepare(const std::string& text) {
  if (const auto found = prepared_.find(text); found != prepared_.end()) return found->second.get();
  if (prepared_.size() >= max_prepared) prepared_.clear();
  sqlite3_stmt* statement = nullptr;
  const int code = sqlite3_prepare_v2(db_.get(), text.c_str(), -1, &statement, nullptr);
  if (code != SQLITE_OK) fail(code);
  return prepared_.emplace(text, statement).first->second.get();
}

void Connection::for_each(const sql::Statement& statement, const std::function<bool(sqlite3_stmt*)>& visit) {
  int moved = 0;
  sqlite3_file_control(db_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  // The paths are compared too, because SQLite knows only the path with its links resolved, and a link may
  // lead elsewhere by now.
  std::error_code missing;
  if (moved != 0 || !std::filesystem::equivalent(path_, sqlite3_db_filename(db_.get(), "main"), missing))
    throw Error("{} was replaced or removed", path_);

  deadline_ = Clock::now() + options_.timeout;
  const auto rendered = statement.render(dialect);
  const Handle<sqlite3_stmt, sqlite3_reset> running(prepare(rendered.text));
  // BEGIN IMMEDIATE counts as a write too.
  const bool writes = sqlite3_stmt_readonly(running.get()) == 0;
  if (writes && !write_began_) begin_write();
  // A write has no limit, since SQLite can change a row only by loading all of it.
  sqlite3_limit(db_.get(), SQLITE_LIMIT_LENGTH,
                writes ? std::numeric_limits<int>::max() : static_cast<int>(value_limit_));
  int index = 0;
  for (const sql::Value* value : rendered.parameters) {
    if (const int code = std::visit(Binder{running.get(), ++index}, *value); code != SQLITE_OK) fail(code);
  }
  for (int code = sqlite3_step(running.get()); code != SQLITE_DONE; code = sqlite3_step(running.get())) {
    if (code != SQLITE_ROW) fail(code);
    if (!visit(running.get())) break;
  }
  if (write_began_ && sqlite3_get_autocommit(db_.get()) != 0) {
    pace_.wrote(*write_began_, last_lock_try_, Clock::now());
    write_began_.reset();
  }
}

sql::Statement Connection::size_of(std::string_view table, const char* column) const {
  const auto name = fmt::format("{}{}", dialect.table_prefix, table);
  return {"?", sql::Raw{sqlite::size_of({name, column})}};
}

// The limit applies to a whole row too, when SQLite sorts it, so the usual size is added.
void Connection::allow_values_up_to(std::int64_t bytes) {
  value_limit_ = std::max(value_limit_, bytes + sql::usual_value_bytes);
}

void Connection::begin_write() {
  std::this_thread::sleep_until(pace_.next_write_at(Clock::now()));
  write_began_ = last_lock_try_ = Clock::now();
  deadline_ = *write_began_ + options_.timeout;
}

sql::Result Connection::run(const sql::Statement& statement) {
  // SQLite keeps only the current row, so text is copied.
  const auto copies = std::make_shared<Batch>();
  sql::Cells answer{.text = copies};
  for_each(statement, [&](sqlite3_stmt* row) {
    const bool is_first = answer.cells.empty();
    for (int column = 0; column < sqlite3_column_count(row); ++column) {
      if (is_first) {
        const char* name = sqlite3_column_name(row, column);
        if (name == nullptr) throw std::bad_alloc();
        answer.names.emplace_back(name);
      }
      if (sqlite3_column_type(row, column) == SQLITE_INTEGER) {
        answer.cells.push_back({{}, sqlite3_column_int64(row, column), false});
      } else {
        const auto bytes = column_bytes(row, column);
        answer.cells.push_back({copies->keep(bytes.value_or("")), 0, !bytes});
      }
    }
    return true;
  });
  return sql::Result::of(std::move(answer), sqlite3_changes(db_.get()));
}

void Connection::run_script(std::string_view statements) {
  deadline_ = Clock::now() + options_.timeout;
  const int code = sqlite3_exec(db_.get(), std::string(statements).c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) fail(code);
}

// Switches to WAL mode, without which the relay's reads would block the application's commits.
void Connection::use_write_ahead_log() {
  deadline_ = Clock::now() + options_.timeout;
  int code = SQLITE_OK;
  // The switch is retried here, because two connections that switch at once get SQLITE_BUSY with no call to
  // the handler.
  do {
    code = sqlite3_exec(db_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  } while (code == SQLITE_BUSY && wait_for_lock());
  if (code != SQLITE_OK) fail(code);
}

void Connection::begin(Purpose purpose) {
  if (purpose == Purpose::migrate) {
    // The timeout is short, because the switch to WAL shuts out everyone else while it waits for a reader to
    // finish.
    options_.timeout = sql::migration_lock_timeout;
    use_write_ahead_log();
  }
  run("BEGIN IMMEDIATE");
}

void Connection::commit() { run("COMMIT"); }

// The commit is left to commit(): there is no server to commit for us, and the transaction has held the one
// write lock since it began.
std::int64_t Connection::run_last(const sql::Statement& write, std::int64_t max_rows) {
  const std::int64_t changed = run(write).changed;
  if (changed > max_rows) throw sql::TooManyRows();
  return changed;
}

}  // namespace outferry::sqlite
