#include <fmt/core.h>

#include "store/sql/sql_store.hpp"

namespace outferry::sql {
namespace {

// Keeps each pipeline's current and previous sink in its row of {pipelines}, or of {sinks} where the schema
// has that table.
class SqlSinkRecords final : public SinkRecords {
 public:
  SqlSinkRecords(Connection& connection, const StoreHooks& hooks)
      : connection_(connection),
        hooks_(hooks),
        table_name_(hooks.has_table_of_sinks() ? "sinks" : "pipelines") {}

  std::optional<std::string> why_unreadable() override {
    const auto remedy = hooks_.find_remedy(connection_, {table_name_, "sink", "SELECT"});
    return remedy ? std::optional("a change of sink goes unnoticed; " + *remedy) : std::nullopt;
  }

  std::optional<std::string> why_unwritable() override {
    if (auto reason = why_unreadable()) return reason;
    const auto remedy = hooks_.find_remedy(connection_, {table_name_, "sink", "UPDATE"});
    return remedy ? std::optional("the sink is not recorded; " + *remedy) : std::nullopt;
  }

  SinkRecord read(const std::string& pipeline) override {
    const Raw limit = literal(2 * SinkRecord::max_bytes);
    const auto found = connection_.run({R"(
        SELECT substr(sink, 1, ?) AS latest, substr(previous_sink, 1, ?) AS earlier, sink_changed_us
        FROM ? WHERE name = ?)",
                                        limit, limit, own_table(table_name_), pipeline});
    if (found.rows.empty()) return {};
    const Row row = found.rows[0];
    return {row["latest"].string(), row["earlier"].string(), row["sink_changed_us"].maybe_time()};
  }

  SinkRecord record(const std::string& pipeline, std::string_view sink) override {
    SinkRecord before = read(pipeline);
    const auto stored = SinkRecord::stored_form(sink);
    if (before.current == stored) return before;
    Statement assignments("sink = ?", stored);
    if (before.is_changed_by(sink))
      assignments.add(", previous_sink = ?, sink_changed_us = {now}", before.current);
    connection_.run({"UPDATE ? SET ? WHERE name = ?", own_table(table_name_), assignments, pipeline});
    return before;
  }

 private:
  Connection& connection_;
  const StoreHooks& hooks_;
  std::string_view table_name_;
};

}  // namespace

std::unique_ptr<SinkRecords> make_sink_records(Connection& connection, const StoreHooks& hooks) {
  return std::make_unique<SqlSinkRecords>(connection, hooks);
}

}  // namespace outferry::sql
