#include "sources/table/marking_source.hpp"

#include <utility>

#include "sources/row_marker.hpp"
#include "sources/table/examination.hpp"
#include "sources/table/findings.hpp"
#include "sources/table/marking_reader.hpp"
#include "sources/table/pruner.hpp"
#include "sources/table/search.hpp"
#include "sources/table_facts.hpp"
#include "store/sql/set_aside.hpp"
#include "support/error.hpp"

namespace outferry::table {
namespace {

class MarkingSource final : public Source, TableFacts, RowMarker, Pruning, EventSearch {
 public:
  MarkingSource(sql::Connection& connection, const Engine& engine, Mapping mapping, sql::Connect connect)
      : connection_(connection),
        engine_(engine),
        mapping_(std::move(mapping)),
        connect_(std::move(connect)) {}

  SourceFeatures features() override {
    return {.table = this, .marker = this, .pruning = this, .search = this};
  }

  std::vector<std::string> check(const std::string& pipeline) override {
    inspect_again().require_privileges(connection_);
    sql::require_set_aside_privileges(connection_);
    auto warnings = warnings_for_start(doubts(pipeline));
    for (auto& finding : findings(table())) warnings.push_back(std::move(finding));
    return warnings;
  }

  std::optional<std::string> head_position() override { return std::nullopt; }

  // The stored position is checked only for its kind, because the marks in the table say what is done.
  std::string resume_position(const ShardId& /*shard*/, std::string stored) override {
    if (!stored.empty() && !is_marking_position(stored) && !engine_.is_log_position(stored)) {
      throw ConfigError("the stored position is not that of a marked table; use a new pipeline name");
    }
    inspect_again();
    return fmt::format("{}0", position_prefix);
  }

  Backlog backlog(const ShardId& shard, const std::string& /*position*/) override {
    return table().backlog(connection_, shard.pipeline);
  }

  bool has_backlog(const ShardId& shard, const std::string& /*position*/) override {
    return !table().scan(connection_, shard.pipeline, std::nullopt, 1).rows.empty();
  }

  // The reader shares the ledger's view of the table, and fails when it finds the table altered.
  std::unique_ptr<Reader> open_reader(const ReaderStart& start) override {
    return std::make_unique<MarkingReader>(connect_(start.connect), table_, start);
  }

 private:
  std::string table_name() override { return table().name(); }
  bool has_table(const std::string& name) override { return table::has_table(connection_, engine_, name); }

  TablePreview preview(const std::string& pipeline, std::int64_t max_event_bytes) override {
    const Layout& layout = table().layout();
    TablePreview preview{layout.known_as, layout.describe(), table().backlog(connection_, pipeline)};
    if (layout.has_due_time()) preview.not_due = table().not_due(connection_, pipeline);
    const auto next = table().scan(connection_, pipeline, std::nullopt, 1);
    auto record = next.rows.empty()
                      ? std::nullopt
                      : read_again(next.rows[0]["row_id"].text, preview.sample, max_event_bytes);
    preview.is_sample_waiting = record.has_value();
    if (const auto any = record ? sql::Result() : table().fetch_any(connection_, max_event_bytes);
        !any.rows.empty())
      record = table().to_record(any.rows[0], preview.sample, max_event_bytes);
    if (record) preview.sample.events.push_back({*record});
    return preview;
  }

  void mark_delivered(const std::vector<std::string_view>& row_ids) override {
    table().mark(connection_, row_ids);
  }

  void note_failure(const std::vector<std::string_view>& row_ids, std::int64_t attempts,
                    const std::string& error) override {
    table().note_failure(connection_, row_ids, attempts, error);
  }

  std::optional<Record> read_again(std::string_view row_id, Batch& owner,
                                   std::int64_t max_event_bytes) override {
    Fetched fetched;
    table().fetch(connection_, {row_id}, max_event_bytes, fetched);
    const auto row = fetched.by_row_id.find(row_id);
    if (row == fetched.by_row_id.end()) return std::nullopt;
    return table().to_record(row->second, owner, max_event_bytes);
  }

  std::optional<std::string> find_obstacle() override { return find_pruning_obstacle(table()); }
  bool is_oldest_first() override { return is_keyed_by_age(table()); }
  PruneReport prune(const PruneRequest& request) override {
    if (const auto doubt = doubts(request.pipeline).about_marks)
      throw ConfigError("a row that looks published may never have been sent: {}", *doubt);
    return prune_table(connection_, table(), request);
  }

  SearchPage search(const EventQuery& query) override { return search_table(connection_, table(), query); }

  Doubts doubts(const std::string& pipeline) {
    return examine(connection_, engine_, table().inspection(), table().layout(), pipeline);
  }

  const OutboxTable& table() { return table_ ? *table_ : inspect_again(); }
  const OutboxTable& inspect_again() {
    table_ = std::make_shared<const OutboxTable>(engine_, mapping_, connection_);
    // The name that was found is kept, so that no later look-up leads to a table in another schema.
    mapping_ = table_->mapping();
    return *table_;
  }

  sql::Connection& connection_;
  const Engine& engine_;
  Mapping mapping_;
  sql::Connect connect_;
  std::shared_ptr<const OutboxTable> table_;
};

}  // namespace

std::unique_ptr<Source> open_marking_source(sql::Connection& connection, const Engine& engine,
                                            Mapping mapping, sql::Connect connect) {
  return std::make_unique<MarkingSource>(connection, engine, std::move(mapping), std::move(connect));
}

std::optional<sql::SourceFactory> take_marking_source(Options& options, const Engine& engine,
                                                      sql::Connect connect) {
  const auto mapping = Mapping::take(options);
  if (!mapping) return std::nullopt;
  for (const char* filter : {"topics", "types"}) {
    if (!options.has(filter)) continue;
    options.refuse(
        filter,
        "cannot filter a table of your own: its other rows would be marked but never sent; use --where");
  }
  return sql::SourceFactory{{mapping->settings(), mapping->table.text(), mapping->filters},
                            [&engine, mapping, connect = std::move(connect)](sql::Connection& connection) {
                              return open_marking_source(connection, engine, *mapping, connect);
                            }};
}

bool is_marking_position(std::string_view position) { return position.starts_with(position_prefix); }

}  // namespace outferry::table
