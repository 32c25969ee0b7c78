#include "databases/postgres/cdc/source.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "databases/postgres/cdc/log_reader.hpp"
#include "databases/postgres/cdc/managed_capture.hpp"
#include "databases/postgres/cdc/table_capture.hpp"
#include "databases/postgres/cursor_source.hpp"
#include "databases/postgres/table_engine.hpp"
#include "databases/table/marking_reader.hpp"
#include "databases/table/marking_source.hpp"

namespace outferry::postgres::cdc {
namespace {

constexpr std::size_t max_name_bytes = 63;

LinkSettings take_link_settings(Options& options, bool is_managed) {
  LinkSettings link{options.text("slot").value_or(""), options.text("publication").value_or("")};
  if (link.publication.size() > max_name_bytes) options.refuse("publication", "is too long for PostgreSQL");
  if (const auto gap = options.text("accept_gap")) {
    link.accepted_gap = parse_lsn(*gap);
    if (!link.accepted_gap)
      options.refuse("accept_gap", "must be the position that the error named, such as 0/1A2B3C8");
  }
  if (link.slot.empty()) return link;
  if (is_managed) options.refuse("slot", "takes over another program's slot, so it needs --table");
  if (link.publication.empty())
    options.refuse("slot", "needs --publication, the one that was read through it");
  if (link.slot.size() > max_name_bytes || link.slot.starts_with("outferry_") ||
      link.slot.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    options.refuse("slot", "must be the name of another program's replication slot");
  }
  return link;
}

bool was_taken_over(sql::Connection& connection, const std::string& slot) {
  const auto leases =
      connection.run({"SELECT position FROM {leases} WHERE split_part(position, ' ', 2) = ?", slot});
  return std::ranges::any_of(leases.rows, [&](const sql::Row row) {
    const auto position = LogPosition::parse(row[0].text);
    return position && position->slot == slot && position->has_slot();
  });
}

// What both kinds of table share.
class LogSource : public Source {
 public:
  LogSource(const Address& address, LinkSettings link) : address_(address), link_(std::move(link)) {}

  bool reads_log() const final { return true; }

  std::map<std::string, std::string> settings() const override {
    std::map<std::string, std::string> settings{{"mode", "cdc"}};
    if (!link_.slot.empty()) settings["slot"] = link_.slot;
    if (!link_.publication.empty()) settings["publication"] = link_.publication;
    return settings;
  }

  std::vector<std::string> check(sql::Connection& connection) const override {
    require_logical_replication(connection);
    const auto made = capture(connection);
    made->check();
    Publication{link_.publication, made->table(), link_.publication.empty()}.check(connection);
    if (!link_.slot.empty() && !was_taken_over(connection, link_.slot)) {
      require_slot_to_take(link_.slot, find_slot(connection, link_.slot));
    }
    try {
      const Stream can_connect(address_, {.timeout = std::chrono::seconds(30)});
    } catch (const ConfigError& error) {
      throw ConfigError(
          "CDC needs a replication connection, which most poolers do not offer and max_wal_senders limits: "
          "{}",
          error.what());
    }
    return {};
  }

  std::vector<std::string> check_position(sql::Connection& connection, const ShardId& shard) const final {
    return Link(link_, connection, *capture(connection), shard).check();
  }

  std::unique_ptr<Reader> open(const ReaderStart& start) const final {
    return std::make_unique<LogReader>(address_, start, link_,
                                       [this](sql::Connection& connection) { return capture(connection); });
  }

 protected:
  virtual std::unique_ptr<Capture> capture(sql::Connection& connection) const = 0;

  // A polling reader's position is one with no slot yet.
  static LogPosition position_of(const std::string& stored) {
    return LogPosition::parse(stored).value_or(
        LogPosition{.handover = std::string(LogPosition::all_rows), .polling = stored});
  }

  static Backlog with_slot_figures(Backlog backlog, sql::Connection& connection,
                                   const LogPosition& position) {
    backlog.log_end = connection.run("SELECT (pg_current_wal_lsn() - '0/0')::bigint").value().number;
    const auto lag = backlog.log_end - static_cast<std::int64_t>(position.lsn);
    backlog.slot_lag_bytes = position.has_slot() ? std::max<std::int64_t>(lag, 0) : 0;
    if (!position.has_slot()) backlog.log_end = 0;
    backlog.retained_wal_bytes = find_slot(connection, position.slot).value_or(Slot{}).retained_bytes;
    return backlog;
  }

  const Address& address() const { return address_; }
  const LinkSettings& link() const { return link_; }

 private:
  const Address& address_;
  LinkSettings link_;
};

class ManagedSource final : public LogSource {
 public:
  using LogSource::LogSource;

  std::string present(sql::Connection& connection) const override { return cursor_.present(connection); }

  std::string adopt(sql::Connection& connection, const ShardId& shard, std::string stored) const override {
    LogPosition position = position_of(stored);
    position.polling = cursor_.adopt(connection, shard, position.polling);
    if (position.slot == LogPosition::none) {
      position.slot = name_slot(connection, shard.pipeline, "");
      position.log_only = count_log_only(connection);
    }
    return position.text();
  }

  Backlog backlog(sql::Connection& connection, const ShardId& shard,
                  const std::string& stored) const override {
    const LogPosition position = position_of(stored);
    Backlog backlog = cursor_.backlog(connection, shard, position.polling);
    backlog.events = std::max<std::int64_t>(backlog.events - position.ahead, 0);
    if (backlog.events == 0) backlog.oldest.reset();
    return with_slot_figures(backlog, connection, position);
  }

  sql::Statement passed(const std::string& stored) const override {
    return cursor_.passed(position_of(stored).polling);
  }

 private:
  std::unique_ptr<Capture> capture(sql::Connection& connection) const override {
    return std::make_unique<ManagedCapture>(address(), connection);
  }

  CursorSource cursor_{address(), false};
};

// Where rows are marked, the polling source does that, so a pipeline can go from either mode to the other.
class TableSource final : public LogSource {
 public:
  TableSource(const Database& database, const Address& address, LinkSettings link, TableSettings table,
              bool is_filtered)
      : LogSource(address, std::move(link)), table_(std::move(table)), is_filtered_(is_filtered) {
    Options options;
    for (const auto& [name, value] : table_.mapping.settings())
      options.set(name, value, "the table's mapping");
    polling_ = table::take_marking_source(database, table_engine(), options);
  }

  std::map<std::string, std::string> settings() const override {
    auto settings = LogSource::settings();
    settings.merge(table_.mapping.settings());
    settings.insert(table_.router.given.begin(), table_.router.given.end());
    return settings;
  }

  std::vector<std::string> check(sql::Connection& connection) const override {
    if (is_filtered_ && inspect(connection)->marks_rows()) {
      throw ConfigError(
          "a filter would mark rows that are never sent; leave them alone with --column published_at=");
    }
    return LogSource::check(connection);
  }

  Form form(sql::Connection& connection) const override {
    if (!inspect(connection)->layout().is_routed) return Form::full;
    return table_.router.columns.contains(table::Role::created_at) ? Form::bare_with_time : Form::bare;
  }

  std::string present(sql::Connection& connection) const override {
    return inspect(connection)->marks_rows() ? polling_->present(connection) : LogPosition().text();
  }

  std::string adopt(sql::Connection& connection, const ShardId& shard, std::string stored) const override {
    LogPosition position = position_of(stored);
    if (!position.polling.empty() && !position.polling.starts_with(table::position_prefix)) {
      throw ConfigError(
          "the stored position is damaged, or belongs to another kind of reader; use a new pipeline name");
    }
    position.polling.clear();
    const auto name = inspect(connection)->table();
    if (position.slot == LogPosition::none) {
      position.slot = link().slot.empty() ? name_slot(connection, shard.pipeline, name) : link().slot;
    }
    return position.text();
  }

  // Without marks, nothing in the table says which rows the log has yet to bring.
  Backlog backlog(sql::Connection& connection, const ShardId& shard,
                  const std::string& stored) const override {
    const LogPosition position = position_of(stored);
    Backlog backlog =
        marks_rows_ ? polling_->backlog(connection, shard, "") : TableCapture::backlog(connection, position);
    backlog.counts_none_in_log = !marks_rows_;
    return with_slot_figures(backlog, connection, position);
  }

  sql::Statement passed(const std::string& /*stored*/) const override { return "false"; }

  std::optional<SearchView> search_view(sql::Connection& connection,
                                        const std::string& pipeline) const override {
    return inspect(connection)->marks_rows() ? polling_->search_view(connection, pipeline) : std::nullopt;
  }

  const Marker* marker() const override { return marks_rows_ ? polling_->marker() : nullptr; }

 private:
  std::unique_ptr<TableCapture> inspect(sql::Connection& connection) const {
    auto made = std::make_unique<TableCapture>(connection, table_);
    marks_rows_ = made->marks_rows();
    return made;
  }

  std::unique_ptr<Capture> capture(sql::Connection& connection) const override { return inspect(connection); }

  TableSettings table_;
  bool is_filtered_;
  std::unique_ptr<Source> polling_;
  mutable std::atomic<bool> marks_rows_ = false;  // known from the first check() or adopt() on
};

}  // namespace

std::unique_ptr<Source> make_source(const Database& database, const Address& address, Options& options) {
  options.ignore("bell");
  auto mapping = table::Mapping::take(options);
  auto link = take_link_settings(options, !mapping);
  auto router = RouterOptions::take(options);
  if (mapping) {
    // The rows that another program sent were never marked.
    TableSettings table{std::move(*mapping), std::move(router), link.slot.empty()};
    return std::make_unique<TableSource>(database, address, std::move(link), std::move(table),
                                         options.has("topics") || options.has("types"));
  }
  if (!router.given.empty()) {
    throw ConfigError("{} is for a table of your own; name it with --table", router.given.begin()->first);
  }
  return std::make_unique<ManagedSource>(address, std::move(link));
}

void refuse_settings(const Options& options) {
  for (const auto& name : options.remaining()) {
    if (name == "slot" || name == "publication" || name == "accept_gap" || name.starts_with("debezium.")) {
      options.refuse(name, "needs --mode cdc");
    }
  }
}

std::vector<std::string> warn_of_log_only_events(sql::Connection& connection) {
  if (!has_managed_slot(connection) || count_log_only(connection) == 0) return {};
  return {
      "a pipeline in CDC mode has had events that are in no table; outferry.emit() writes rows "
      "while a pipeline polls, but polling misses rows that the application deletes at once"};
}

}  // namespace outferry::postgres::cdc
