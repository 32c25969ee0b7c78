#pragma once

#include <memory>
#include <string>
#include <vector>

#include "databases/dsn/dialect.hpp"
#include "databases/inbox.hpp"
#include "databases/schema.hpp"
#include "sources/source.hpp"
#include "store/store.hpp"
#include "support/setting.hpp"

namespace outferry {

// One connection to a database, for one thread at a time. A session must be replaced after any failure.
class Session {
 public:
  virtual ~Session() = default;

  // Throws ConfigError unless the schema has the version that this program knows.
  virtual void require_current_schema() = 0;

  // Throws ConfigError if the server or our privileges would keep a relay from working. Returns warnings.
  virtual std::vector<std::string> check() = 0;

  // The caps that a relay's connections count against, as far as the session can see them.
  virtual std::vector<ConnectionLimit> connection_limits() { return {}; }
  // Runs a user's own query of one column, and returns up to `limit` values as text, without the nulls.
  virtual std::vector<std::string> select_texts(const std::string& query, std::size_t limit) = 0;

  virtual Store& store() = 0;
  virtual Inbox& inbox() = 0;

  // Opens a source without any I/O. The source uses this session's connection, so the session must outlive
  // it.
  virtual std::unique_ptr<Source> open_source(const SourceSettings& settings) = 0;
};

// A database's validated address. Immutable, so any thread may use it. A Database must outlive its sessions.
class Database {
 public:
  virtual ~Database() = default;

  // The address without its secrets. Retention takes equal descriptions for one database.
  virtual std::string describe() const = 0;
  // What the user should know of how the address was read, such as the parameters that were ignored.
  virtual std::vector<std::string> notes() const { return {}; }

  // Takes the settings that say which outbox to read, and how. With none given, the source is the managed
  // table. Does no I/O.
  virtual SourceSettings take_source(Options& options) const = 0;

  // Throws ConfigError if the server refuses us or is a standby, and Error if it cannot be reached.
  virtual std::unique_ptr<Session> connect(const ConnectOptions& options) const = 0;

  virtual const Schema& schema() const = 0;
};

// What a folder under src/databases offers, as outferry::<folder>::kind().
struct DatabaseKind {
  const dsn::Dialect* dialect;
  // Connects to nothing. Throws ConfigError.
  std::unique_ptr<Database> (*parse)(const dsn::ConnectionString&);
  SettingList source_settings;  // all that take_source() takes
  std::string_view url_forms;   // for the help of --db
};

}  // namespace outferry
