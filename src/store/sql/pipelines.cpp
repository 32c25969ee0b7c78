#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sources/table_facts.hpp"
#include "store/sql/lease_key.hpp"
#include "store/sql/parked_ranges.hpp"
#include "store/sql/positions.hpp"
#include "store/sql/pruning.hpp"
#include "store/sql/sql_store.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

using StoredSettings = std::map<std::string, std::string>;

// The stored setting for StoredPipeline::bound_table. Release 0.1.0 passes over it, and drops it when it
// runs.
constexpr const char* bound_table_key = "bound_table";

// Parses the column `source`. Empty if the text is not a JSON object of strings.
std::optional<StoredSettings> parse_settings(std::string_view stored) {
  const auto json = nlohmann::json::parse(stored, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() ||
      !std::all_of(json.begin(), json.end(), [](auto& value) { return value.is_string(); })) {
    return std::nullopt;
  }
  return json.get<StoredSettings>();
}

std::string describe_outbox(const std::optional<std::string>& user_table) {
  return user_table ? "--table " + *user_table : "outferry's own table";
}

class SqlPipelines final : public Pipelines {
 public:
  SqlPipelines(Connection& connection, const StoreHooks& hooks) : connection_(connection), hooks_(hooks) {}

  std::vector<StoredPipeline> list() override { return read("1 = 1"); }

  std::optional<StoredPipeline> find(const std::string& name) override {
    auto found = read({"name = ?", name});
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
  }

  void check(const std::string& name, const SourceSettings& settings, Source& source) override {
    require_same_outbox(name, settings, source);
    const SlotCleanup* slots = hooks_.slot_cleanup();
    if (slots == nullptr || source.features().log_slot != nullptr) return;
    const auto leases =
        connection_.run({"SELECT ? FROM {leases} WHERE ?", bounded_position_column(connection_),
                         LeaseKey::of_all_shards(name)});
    for (const auto& position : leases.texts()) slots->check_switch_to_polling(connection_, position);
  }

  void enroll(const NewPipeline& pipeline, Source& source) override {
    const std::string& name = pipeline.name;
    require_same_outbox(name, pipeline.settings, source);
    StoredSettings with_table = pipeline.settings.stored;
    if (TableFacts* table = source.features().table) with_table[bound_table_key] = table->table_name();
    const auto settings = nlohmann::json(with_table).dump();
    if (const auto stored = connection_.run({"SELECT source FROM {pipelines} WHERE name = ?", name});
        !stored.rows.empty()) {
      if (stored.value().text == settings && (source.features().marker == nullptr || marks_rows(name)))
        return;
      return transaction(connection_, [&] {
        take_table(name, pipeline.settings, source);
        connection_.run({"UPDATE {pipelines} SET source = ? WHERE name = ?", settings, name});
      });
    }
    const auto position = pipeline.start == StartAt::now ? source.head_position() : "";
    if (!position) {
      throw ConfigError(
          "a table of your own is read from its oldest unpublished row; to skip rows, mark them");
    }
    const auto insert_lease = [&](std::int64_t shard) -> Statement {
      return {"INSERT INTO {leases} (pipeline, shard, position) VALUES (?, ?)",
              LeaseKey(ShardId{name, shard}).values(), *position};
    };
    transaction(connection_, [&] {
      interrupt_pruning(connection_);
      // Of relays that start together, the one that inserts the first lease also inserts all the rest.
      if (connection_.run({"? {or_nothing}", insert_lease(0)}).changed == 0) {
        return require_same_outbox(name, pipeline.settings, source);
      }
      take_table(name, pipeline.settings, source);
      for (std::int64_t shard = 1; shard < pipeline.shards; ++shard) connection_.run(insert_lease(shard));
      connection_.run({"INSERT INTO {pipelines} (name, source) VALUES (?, ?)", name, settings});
    });
  }

  void set_paused(const std::string& name, bool paused) override {
    connection_.run({"UPDATE {pipelines} SET paused = ? WHERE name = ?", paused, name});
  }

  void set_retention(const std::string& name, const RetentionSettings& changes) override {
    std::vector<Statement> assignments;
    if (changes.period) assignments.emplace_back("retention_us = ?", changes.period->count());
    if (changes.archive) assignments.emplace_back("archive = ?", changes.archive->place);
    transaction(connection_, [&] {
      interrupt_pruning(connection_);
      connection_.run({"UPDATE {pipelines} SET ? WHERE name = ?", sql::list(assignments), name});
    });
  }

  bool marks_rows(const std::string& name) override {
    return connection_.has_rows({"SELECT 1 FROM {tables} WHERE pipeline = ?", name});
  }

  void remove(const std::string& name, bool force) override {
    delete_bulk_of(name, force);
    const bool has_drops = !hooks_.find_table_remedy(connection_, "drops", {"SELECT", "DELETE"});
    transaction(connection_, [&] {
      // The start of a position is enough to name its log slot.
      const auto positions =
          connection_.run({"SELECT substr(position, 1, 4096) FROM {leases} WHERE pipeline = ?", name})
              .texts();
      // Deleting the leases locks them, so that no relay can claim one and park more events.
      connection_.run({"DELETE FROM {leases} WHERE pipeline = ? AND NOT (?)", name, is_held()});
      require_removable(name, {"{leases} WHERE pipeline = ?", name}, force);
      for (const Statement table :
           {"{parked}", "{intents}", "{replays}", "{relays}", "{set_aside}", "{tables}"}) {
        connection_.run({"DELETE FROM ? WHERE pipeline = ?", table, name});
      }
      connection_.run({"DELETE FROM {repairs} WHERE pipeline = ? AND applied_us IS NULL", name});
      if (has_drops) connection_.run({"DELETE FROM {drops} WHERE pipeline = ?", name});
      connection_.run({"DELETE FROM {pipelines} WHERE name = ?", name});
      if (const SlotCleanup* slots = hooks_.slot_cleanup()) {
        slots->drop(connection_, name, positions, connection_.run("SELECT name FROM {pipelines}").texts());
      }
    });
  }

 private:
  // Settings of a size that no relay would have stored are left unread, and so count as damaged.
  std::vector<StoredPipeline> read(const Statement& condition) {
    const auto found = connection_.run({R"(
        SELECT name, paused, retention_us, substr(archive, 1, 8192) AS archive_place,
               CASE WHEN ? <= 262144 THEN source END AS settings
        FROM {pipelines} WHERE ? ORDER BY name)",
                                        connection_.size_of("pipelines", "source"), condition});
    std::vector<StoredPipeline> pipelines;
    for (const Row row : found.rows) {
      StoredPipeline& pipeline =
          pipelines.emplace_back(StoredPipeline{row["name"].string(), row["paused"].is_true()});
      if (const auto period = row["retention_us"].maybe_number())
        pipeline.retention.period = Duration(*period);
      if (const auto place = row["archive_place"].maybe_string()) pipeline.retention.archive = {*place};
      add_source(pipeline, row["settings"].text);
    }
    return pipelines;
  }

  // Fills in the pipeline's source from its stored settings, or sets its defect if they cannot be read.
  void add_source(StoredPipeline& pipeline, std::string_view stored) {
    auto settings = parse_settings(stored);
    if (!settings) {
      pipeline.defect = fmt::format(
          "the stored settings of pipeline \"{0}\" are damaged; restore its `source` in the table of "
          "pipelines, "
          "or `outferry pipeline remove {0}`",
          printable(pipeline.name));
      return;
    }
    // Every release stores a user's table under this key, so the key is read even where the rest is not
    // understood.
    const auto table = settings->find("table");
    pipeline.outbox =
        table == settings->end() ? StoredPipeline::Outbox::managed : StoredPipeline::Outbox::user_table;
    if (table != settings->end()) {
      pipeline.user_table = table->second;
      const auto bound = settings->extract(bound_table_key);
      pipeline.bound_table = bound ? bound.mapped() : only_table_marked_by(pipeline.name);
      if (!pipeline.bound_table.empty()) table->second = pipeline.bound_table;
    }
    try {
      Options options;
      for (const auto& [name, value] : *settings) options.set(name, value, "the stored pipeline");
      pipeline.source = hooks_.take_source(options);
    } catch (const Error& error) {
      pipeline.defect = fmt::format(
          "this release does not understand the stored settings of pipeline \"{}\" ({}); its next `outferry "
          "run` replaces them",
          printable(pipeline.name), printable(error.what(), 500));
    }
  }

  // Empty unless the pipeline marks the rows of exactly one table. An operator's role may not read {tables}.
  std::string only_table_marked_by(const std::string& name) {
    if (hooks_.find_table_remedy(connection_, "tables", {"SELECT"})) return "";
    auto tables = connection_.run({"SELECT name FROM {tables} WHERE pipeline = ?", name}).texts();
    if (tables.size() != 1) return "";
    const auto suffix = share_of("", name);
    return tables[0].substr(0, tables[0].size() - (tables[0].ends_with(suffix) ? suffix.size() : 0));
  }

  // A pipeline follows its table's name to another schema only if the table is gone from the old one.
  void require_same_outbox(const std::string& name, const SourceSettings& wanted, Source& source) {
    TableFacts* table = source.features().table;
    if (const auto stored = find(name)) {
      if (stored->outbox == StoredPipeline::Outbox::unknown) throw ConfigError("{}", stored->defect);
      auto read_so_far = stored->outbox == StoredPipeline::Outbox::managed
                             ? std::nullopt
                             : std::optional(stored->user_table);
      auto to_read = wanted.user_table;
      if (const auto& bound = stored->bound_table;
          table != nullptr && !bound.empty() && (bound == table->table_name() || table->has_table(bound))) {
        read_so_far = bound;
        to_read = table->table_name();
      }
      if (read_so_far != to_read) {
        throw ConfigError(
            "pipeline \"{0}\" reads {1}, and its progress does not apply to {2}; choose another --pipeline, "
            "or `outferry pipeline remove {0}` first",
            name, describe_outbox(read_so_far), describe_outbox(to_read));
      }
    }
    if (table != nullptr && source.features().marker != nullptr)
      require_own_rows(name, wanted, table->table_name());
  }

  // {tables} has a row for each pipeline that marks a user's table. The first is under the table's name,
  // which is the only one that release 0.1.0 looks for, and any other is under this name.
  static std::string share_of(const std::string& table, const std::string& pipeline) {
    return table + "#" + pipeline;
  }

  void require_own_rows(const std::string& name, const SourceSettings& wanted, const std::string& table) {
    const auto others = connection_.run({"SELECT name, pipeline FROM {tables} WHERE pipeline <> ?", name});
    for (const Row row : others.rows) {
      const auto other = row["pipeline"].string();
      if (row["name"].text != table && row["name"].text != share_of(table, other)) continue;
      const auto theirs = find(other).value_or(StoredPipeline());
      if (!theirs.bound_table.empty() && theirs.bound_table != table) continue;
      if (theirs.source && are_disjoint(wanted.filters, theirs.source->filters)) continue;
      throw ConfigError(
          "table {0} belongs to pipeline \"{1}\": a row has one published mark, so a second pipeline would "
          "miss "
          "events; run with --pipeline {1}, give each a --where with other values of one column, or "
          "`outferry "
          "pipeline remove {1}` first",
          table, other);
    }
  }

  // Records that the pipeline marks the source's table, if the source marks rows. Throws ConfigError if
  // another pipeline may mark the same rows. Call this in the transaction that stores the pipeline's
  // settings.
  void take_table(const std::string& name, const SourceSettings& settings, Source& source) {
    const SourceFeatures features = source.features();
    if (features.marker == nullptr || features.table == nullptr) return;
    // The lock that this takes also makes pipelines that start together see one another.
    interrupt_pruning(connection_);
    const auto table = features.table->table_name();
    require_own_rows(name, settings, table);
    // A relay's role may only add to {tables}, so the row of a table that has since moved stays.
    if (connection_.has_rows({"SELECT 1 FROM {tables} WHERE pipeline = ? AND name IN (?, ?)", name, table,
                              share_of(table, name)})) {
      return;
    }
    const bool is_first = !connection_.has_rows({"SELECT 1 FROM {tables} WHERE name = ?", table});
    connection_.run({"INSERT INTO {tables} (name, pipeline) VALUES (?, ?)",
                     is_first ? table : share_of(table, name), name});
  }

  // Throws unless the pipeline may be removed. Returns the number of its parked events.
  std::int64_t require_removable(const std::string& name, const Statement& held_leases, bool force) {
    if (const auto led = connection_.run({"SELECT holder FROM ?", held_leases}); !led.rows.empty()) {
      throw Error("pipeline \"{}\" is being run by {}; stop its relays first", name, led.value().text);
    }
    const auto parked = connection_.select_number({"SELECT count(*) FROM {parked} WHERE pipeline = ?", name});
    if (parked > 0 && !force) {
      throw Error("pipeline \"{}\" has {} parked events; retry or discard them, or drop them with --force",
                  name, parked);
    }
    return parked;
  }

  // Deletes in short transactions what would be too much for the one that removes the pipeline, which holds
  // SQLite's only write lock. Stops if a relay starts meanwhile.
  void delete_bulk_of(const std::string& name, bool force) {
    constexpr std::int64_t rows_per_delete = 8192;
    const Statement of_pipeline("pipeline = ?", name);
    const Statement held_leases("{leases} WHERE ? AND ?", of_pipeline, is_held());
    const Statement is_idle("NOT EXISTS (SELECT 1 FROM ?)", held_leases);
    if (require_removable(name, held_leases, force) > rows_per_delete)
      delete_parked(connection_, of_pipeline, is_idle);
    while (true) {
      const auto edge =
          connection_.run({"SELECT row_id FROM {set_aside} WHERE ? ORDER BY row_id LIMIT 1 OFFSET ?",
                           of_pipeline, rows_per_delete});
      if (edge.rows.empty()) return;
      const Statement some("DELETE FROM {set_aside} WHERE ? AND row_id < ? AND ?", of_pipeline,
                           edge.value().text, is_idle);
      if (connection_.run(some).changed == 0) return;
    }
  }

  Connection& connection_;
  const StoreHooks& hooks_;
};

}  // namespace

std::unique_ptr<Pipelines> make_pipelines(Connection& connection, const StoreHooks& hooks) {
  return std::make_unique<SqlPipelines>(connection, hooks);
}

}  // namespace outferry::sql
