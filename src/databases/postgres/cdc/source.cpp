#include "databases/postgres/cdc/source.hpp"

#include <algorithm>
#include <utility>

#include "databases/postgres/cdc/erasures.hpp"
#include "databases/postgres/cdc/log_reader.hpp"
#include "databases/postgres/cdc/managed_capture.hpp"
#include "databases/postgres/cdc/table_capture.hpp"
#include "databases/postgres/common/table_engine.hpp"
#include "databases/postgres/polling/cursor_source.hpp"
#include "databases/sql/sql_database.hpp"
#include "sources/log_slot.hpp"
#include "sources/table/examination.hpp"
#include "sources/table/marking_source.hpp"
#include "sources/table_facts.hpp"
#include "store/sql/positions.hpp"

namespace outferry::postgres::cdc {
namespace {

constexpr std::size_t max_name_bytes = 63;

const Setting publication_setting{"publication", "NAME",
                                  "With CDC, read this publication instead of making one"};
const Setting slot_setting{"slot", "NAME",
                           "With CDC and --table, take over another program's replication slot"};
const Setting accept_gap_setting{
    "accept_gap", "LSN", "With CDC, go on from the table though the events an error named are missing"};

SlotSettings take_slot_settings(Options& options, bool is_managed) {
  SlotSettings given{options.text(slot_setting).value_or(""), options.text(publication_setting).value_or("")};
  if (given.publication.size() > max_name_bytes)
    options.refuse(publication_setting, "is too long for PostgreSQL");
  if (const auto gap = options.text(accept_gap_setting)) {
    given.accepted_gap = parse_lsn(*gap);
    if (!given.accepted_gap)
      options.refuse(accept_gap_setting, "must be the position that the error named, such as 0/1A2B3C8");
  }
  if (given.slot.empty()) return given;
  if (is_managed) options.refuse(slot_setting, "takes over another program's slot, so it needs --table");
  if (given.publication.empty())
    options.refuse(slot_setting, "needs --publication, the one that was read through it");
  if (given.slot.size() > max_name_bytes || given.slot.starts_with("outferry_") ||
      given.slot.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    options.refuse(slot_setting, "must be the name of another program's replication slot");
  }
  return given;
}

// Whether a pipeline has already taken over this slot from another program.
bool was_taken_over(sql::Connection& connection, const std::string& slot) {
  return std::ranges::any_of(
      sql::positions_starting_with(connection, LogPosition::start_of_text(slot)),
      [](const std::string& stored) { return LogPosition::parse(stored)->has_slot(); });
}

// A position that a polling source stored becomes one with no slot yet.
LogPosition position_of(const std::string& stored) {
  return LogPosition::parse(stored).value_or(
      LogPosition{.handover = std::string(LogPosition::all_rows), .polling = stored});
}

// What the managed table and a user's table have in common under CDC.
class LogSource : public Source, protected LogSlot {
 public:
  LogSource(sql::Connection& connection, const Address& address, SlotSettings settings,
            MakeCapture make_capture)
      : connection_(connection),
        address_(address),
        settings_(std::move(settings)),
        make_capture_(std::move(make_capture)) {}

  std::vector<std::string> check(const std::string& pipeline) override {
    require_logical_replication(connection_);
    const auto capture = make_capture_(connection_);
    capture->check();
    Publication{settings_.publication, capture->table(), settings_.publication.empty()}.check(connection_);
    if (!settings_.slot.empty() && !was_taken_over(connection_, settings_.slot)) {
      require_slot_to_take(settings_.slot, find_slot(connection_, settings_.slot));
    }
    try {
      const Stream can_connect(address_, {.timeout = std::chrono::seconds(30)});
    } catch (const ConfigError& error) {
      throw ConfigError(
          "CDC needs a replication connection, which most poolers do not offer and max_wal_senders limits: "
          "{}",
          error.what());
    }
    return SlotManager(settings_, connection_, *capture, {pipeline}).check();
  }

  std::unique_ptr<Reader> open_reader(const ReaderStart& start) final {
    return std::make_unique<LogReader>(address_, start, settings_, make_capture_);
  }

 protected:
  SlotStatus slot_status(const std::string& stored) override {
    const LogPosition position = position_of(stored);
    SlotStatus status{.retained_bytes =
                          find_slot(connection_, position.slot).value_or(Slot{}).retained_bytes};
    if (!position.has_slot()) return status;
    status.log_end = connection_.select_number("SELECT (pg_current_wal_lsn() - '0/0')::bigint");
    status.lag_bytes = std::max<std::int64_t>(status.log_end - static_cast<std::int64_t>(position.lsn), 0);
    return status;
  }

  std::int64_t erase(const std::string& key, const std::string& /*position*/, bool dry_run) override {
    if (!dry_run) Erasures::add(connection_, key);
    return 0;
  }

  sql::Connection& connection() const { return connection_; }
  const SlotSettings& slot_settings() const { return settings_; }

 private:
  sql::Connection& connection_;
  const Address& address_;
  SlotSettings settings_;
  MakeCapture make_capture_;
};

// CDC for the managed table. The log position includes a polling position, which answers every question about
// the table.
class ManagedLogSource final : public LogSource {
 public:
  ManagedLogSource(sql::Connection& connection, const Address& address, SlotSettings settings)
      : LogSource(
            connection, address, std::move(settings),
            [&address](sql::Connection& own) { return std::make_unique<ManagedCapture>(address, own); }),
        polling_(connection, address, false) {}

  SourceFeatures features() override {
    SourceFeatures offered = polling_.features();
    offered.sharding = nullptr;
    offered.log_slot = this;
    return offered;
  }

  std::optional<std::string> head_position() override { return polling_.head_position(); }

  std::string resume_position(const ShardId& shard, std::string stored) override {
    LogPosition position = position_of(stored);
    position.polling = polling_.resume_position(shard, position.polling);
    if (position.slot == LogPosition::none) {
      position.slot = name_slot(connection(), shard.pipeline, "");
      position.log_only = count_log_only(connection());
    }
    return position.text();
  }

  Backlog backlog(const ShardId& shard, const std::string& stored) override {
    const LogPosition position = position_of(stored);
    Backlog pending = polling_.backlog(shard, position.polling);
    pending.events = std::max<std::int64_t>(pending.events - position.ahead, 0);
    if (pending.events == 0) pending.oldest.reset();
    return pending;
  }

 private:
  CursorSource polling_;
};

// CDC for a user's table. Rows are marked, if at all, by the marking source, so a pipeline can switch between
// CDC and polling in either direction.
class TableLogSource final : public LogSource, TableFacts {
 public:
  TableLogSource(sql::Connection& connection, const Address& address, SlotSettings settings,
                 TableSettings table, const sql::Connect& connect)
      : LogSource(connection, address, std::move(settings),
                  [this](sql::Connection& own) { return std::make_unique<TableCapture>(own, table_); }),
        table_(std::move(table)),
        marking_(table::open_marking_source(connection, table_engine(), table_.mapping, connect)) {}

  SourceFeatures features() override {
    SourceFeatures offered = capture().marks_rows() ? marking_->features() : SourceFeatures();
    offered.log_slot = this;
    offered.table = this;
    if (capture().layout().is_routed) {
      const bool has_time = table_.router.columns.contains(table::Role::created_at);
      offered.envelope_style = has_time ? EnvelopeStyle::bare_with_time : EnvelopeStyle::bare;
    }
    return offered;
  }

  std::vector<std::string> check(const std::string& pipeline) override {
    if (table_.is_filtered && capture().marks_rows()) {
      throw ConfigError(
          "a filter would mark rows that are never sent; leave them alone with --column published_at=");
    }
    auto warnings = LogSource::check(pipeline);
    for (auto& warning : table::warnings_for_start(capture().find_doubts(pipeline)))
      warnings.push_back(std::move(warning));
    return warnings;
  }

  std::optional<std::string> head_position() override {
    return capture().marks_rows() ? marking_->head_position() : LogPosition().text();
  }

  std::string resume_position(const ShardId& shard, std::string stored) override {
    LogPosition position = position_of(stored);
    if (!position.polling.empty() && !table::is_marking_position(position.polling)) {
      throw ConfigError(
          "the stored position is damaged, or belongs to another kind of reader; use a new pipeline name");
    }
    position.polling.clear();
    // The capture is made anew, because the table may have been altered since it was last inspected.
    capture_.reset();
    if (capture().marks_rows()) marking_->resume_position(shard, "");
    if (position.slot == LogPosition::none) {
      const std::string& given = slot_settings().slot;
      position.slot = given.empty() ? name_slot(connection(), shard.pipeline, capture().table()) : given;
    }
    return position.text();
  }

  Backlog backlog(const ShardId& shard, const std::string& stored) override {
    return capture().marks_rows() ? marking_->backlog(shard, "")
                                  : TableCapture::backlog(connection(), position_of(stored));
  }

 private:
  std::string table_name() override { return capture().name().text(); }

  bool has_table(const std::string& name) override {
    return table::has_table(connection(), table_engine(), name);
  }

  TablePreview preview(const std::string& pipeline, std::int64_t max_event_bytes) override {
    if (!capture().marks_rows()) return capture().preview(max_event_bytes);
    return marking_->features().table->preview(pipeline, max_event_bytes);
  }

  // The backlog leaves out the log unless rows are marked: only marks show which rows the log has yet to
  // bring.
  SlotStatus slot_status(const std::string& stored) override {
    SlotStatus status = LogSource::slot_status(stored);
    status.backlog_misses_log = !capture().marks_rows();
    return status;
  }

  std::int64_t erase(const std::string& key, const std::string& position, bool dry_run) override {
    return LogSource::erase(key, position, dry_run) +
           capture().erase_copies(position_of(position).slot, key, dry_run);
  }

  // The name that was found is kept, so that the reader's own connection cannot find a table in another
  // schema.
  TableCapture& capture() {
    if (!capture_) table_.mapping.table = capture_.emplace(connection(), table_).name();
    return *capture_;
  }

  TableSettings table_;
  std::unique_ptr<Source> marking_;
  std::optional<TableCapture> capture_;  // only consulted here; the reader makes its own
};

}  // namespace

SettingList declared_settings() {
  return {publication_setting, slot_setting, accept_gap_setting, debezium::options_setting};
}

sql::SourceFactory take_source(Options& options, const Address& address, const sql::Connect& connect) {
  options.ignore(sql::bell_setting);
  auto mapping = table::Mapping::take(options);
  const auto slot = take_slot_settings(options, !mapping);
  auto router = debezium::RouterOptions::take(options);

  SourceSettings settings{{{"mode", "cdc"}}};
  settings.must_stay_awake = true;
  if (!slot.slot.empty()) settings.stored["slot"] = slot.slot;
  if (!slot.publication.empty()) settings.stored["publication"] = slot.publication;
  if (!mapping) {
    if (!router.given.empty()) {
      throw ConfigError("{} is for a table of your own; name it with --table", router.given.begin()->first);
    }
    return {settings, [&address, slot](sql::Connection& connection) {
              return std::make_unique<ManagedLogSource>(connection, address, slot);
            }};
  }
  settings.user_table = mapping->table.text();
  settings.filters = mapping->filters;
  settings.stored.merge(mapping->settings());
  settings.stored.insert(router.given.begin(), router.given.end());
  // Rows are not marked under another program's slot, which has already passed rows without marking them.
  const TableSettings table{std::move(*mapping), std::move(router), slot.slot.empty(),
                            options.has("topics") || options.has("types")};
  return {settings, [&address, slot, table, connect](sql::Connection& connection) {
            return std::make_unique<TableLogSource>(connection, address, slot, table, connect);
          }};
}

void refuse_settings(const Options& options) { refuse_any(options, declared_settings(), "needs --mode cdc"); }

}  // namespace outferry::postgres::cdc
