#pragma once

#include <span>

#include "databases/database.hpp"
#include "sources/managed/managed_table.hpp"
#include "sources/sql/source_factory.hpp"
#include "sources/table/engine.hpp"
#include "store/sql/store_hooks.hpp"
#include "support/embedded.hpp"

namespace outferry::sql {

// The files under sql/<database>, which are compiled into the program.
struct SchemaFiles {
  // Numbered from 1. Each may be run twice, and adds its number to {migrations}.
  std::span<const Embedded> migrations;
  // Changes that older relays can run beside. Each may be run twice, and adds its name to {additions}.
  std::span<const Embedded> additions;
};

// A base for every SQL database, which gives it the store, the schema and the inbox. A subclass supplies
// describe(), find_remedy() and the three methods below. See docs/adding-a-database.md.
class SqlDatabase : public Database, public StoreHooks {
 public:
  explicit SqlDatabase(SchemaFiles files);

  // Throws as Database::connect() does.
  virtual std::unique_ptr<Connection> open_connection(const ConnectOptions& options) const = 0;
  // See Session::check().
  virtual std::vector<std::string> check(Connection& connection) const = 0;
  // Takes the settings that say which outbox to read, and how. Does no I/O.
  virtual SourceFactory take_source_factory(Options& options) const = 0;

  SourceSettings take_source(Options& options) const final;
  std::unique_ptr<Session> connect(const ConnectOptions& options) const final;
  const Schema& schema() const final { return *schema_; }

  const SchemaFiles& files() const { return files_; }
  // For a source that opens connections of its own.
  Connect connector() const;

 protected:
  using OpenSource = decltype(SourceFactory::open);
  // The source that polls the user's table if `table` is set, and otherwise the one that polls the managed
  // table.
  SourceFactory take_polling_source(Options& options, const table::Engine& engine,
                                    OpenSource open_managed) const;

 private:
  SchemaFiles files_;
  std::unique_ptr<Schema> schema_;
  mutable ConnectionPool pool_;
};

// Every SQL database takes these two settings, so that one config can serve pipelines on different databases.
enum class ReadMode : std::uint8_t { poll, cdc };
inline const ChoiceSetting mode_setting({"mode", "poll|cdc", "How to read the outbox"}, ReadMode::poll);
inline const Setting bell_setting{
    "bell", "on|off",
    "Let PostgreSQL writers wake an idle relay by NOTIFY (on, unless transactions can be prepared)"};

// Takes `mode` and `bell` for a database that has neither CDC nor a bell.
void require_plain_polling(Options& options);

// `mode`, `bell`, and the settings that describe a user's table.
SettingList common_source_settings();

}  // namespace outferry::sql
