#include "databases/sql/sql_database.hpp"

#include <utility>

#include "databases/sql/inbox.hpp"
#include "databases/sql/schema.hpp"
#include "sources/table/marking_source.hpp"
#include "store/sql/sql_store.hpp"

namespace outferry::sql {
namespace {

class SqlSession final : public Session {
 public:
  SqlSession(const SqlDatabase& database, const ConnectOptions& options)
      : database_(database),
        connection_(database.connector()(options)),
        store_(make_store(*connection_, database)),
        inbox_(make_inbox(*connection_)) {}

  void require_current_schema() override { sql::require_current_schema(database_, *connection_); }
  std::vector<std::string> check() override { return database_.check(*connection_); }
  std::vector<ConnectionLimit> connection_limits() override { return connection_->limits(); }

  // The query may end in a semicolon or a comment.
  std::vector<std::string> select_texts(const std::string& query, std::size_t limit) override {
    const Raw body{query.substr(0, query.find_last_not_of("; \t\r\n") + 1)};
    return connection_
        ->run({"WITH listed (item) AS (?\n) SELECT item || '' FROM listed WHERE item IS NOT NULL LIMIT ?",
               body, limit})
        .texts();
  }

  Store& store() override { return *store_; }
  Inbox& inbox() override { return *inbox_; }

  std::unique_ptr<Source> open_source(const SourceSettings& settings) override {
    Options options = settings.options;
    return database_.take_source_factory(options).open(*connection_);
  }

 private:
  const SqlDatabase& database_;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Inbox> inbox_;
};

}  // namespace

SqlDatabase::SqlDatabase(SchemaFiles files)
    : files_(files),
      schema_(make_schema(*this)),
      pool_([this](const ConnectOptions& options) { return open_connection(options); }) {}

SourceSettings SqlDatabase::take_source(Options& options) const {
  Options given = options;
  SourceSettings settings = take_source_factory(options).settings;
  settings.options = std::move(given);
  return settings;
}

std::unique_ptr<Session> SqlDatabase::connect(const ConnectOptions& options) const {
  return std::make_unique<SqlSession>(*this, options);
}

Connect SqlDatabase::connector() const {
  return [this](const ConnectOptions& options) {
    return options.is_shared ? pool_.share(options) : open_connection(options);
  };
}

SourceFactory SqlDatabase::take_polling_source(Options& options, const table::Engine& engine,
                                               OpenSource open_managed) const {
  if (auto marking = table::take_marking_source(options, engine, connector())) return std::move(*marking);
  return {{.can_be_sharded = true}, std::move(open_managed)};
}

void require_plain_polling(Options& options) {
  if (mode_setting.take(options) == ReadMode::cdc)
    options.refuse(mode_setting, "can be cdc only on PostgreSQL");
  options.boolean(bell_setting);
}

SettingList common_source_settings() {
  return concatenate({{mode_setting}, table::Mapping::declared_settings(), {bell_setting}});
}

}  // namespace outferry::sql
