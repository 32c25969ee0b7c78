#include "operations/check.hpp"

#include <utility>

#include "retention/user_table.hpp"
#include "sources/table_facts.hpp"
#include "sources/table_name.hpp"
#include "support/text.hpp"

namespace outferry::operations {

namespace {

// A table is also found under another letter case, and that may be another tenant's.
void require_exact_table(const std::string& given, Source& source) {
  TableFacts* table = source.features().table;
  if (table == nullptr) return;
  const auto found_text = table->table_name();
  const auto wanted = TableName::parse(given).value_or(TableName());
  const auto found = TableName::parse(found_text).value_or(TableName());
  if (found.name == wanted.name &&
      (wanted.schema.empty() || found.schema.empty() || found.schema == wanted.schema))
    return;
  throw ConfigError("there is no table {}, only {}; a tenant's table must be named with its letter case",
                    printable(given), printable(found_text));
}

}  // namespace

std::vector<std::string> check_outbox(const Pipeline& pipeline, const OutboxConnection& outbox) {
  auto warnings = outbox.session().check();
  if (pipeline.tenant && pipeline.source.user_table)
    require_exact_table(*pipeline.source.user_table, outbox.source());
  outbox.store().pipelines().check(pipeline.name, pipeline.source, outbox.source());
  for (auto& warning : outbox.source().check(pipeline.name)) warnings.push_back(std::move(warning));
  if (const auto& table = pipeline.source.user_table) {
    retention::check_settings({*table, pipeline.name, outbox.source()}, pipeline.retention);
  }
  return warnings;
}

std::vector<std::string> check_stored_sink(const Pipeline& pipeline, SinkRecords& sinks) {
  if (auto reason = sinks.why_unreadable()) return {std::move(*reason)};
  std::vector<std::string> warnings;
  if (auto reason = sinks.why_unwritable()) warnings.push_back(std::move(*reason));
  if (const auto stored = sinks.read(pipeline.name); stored.is_changed_by(pipeline.destination->identity())) {
    warnings.push_back(describe_sink_change(pipeline, stored, "would, as the leader, take"));
  }
  return warnings;
}

std::string describe_sink_change(const Pipeline& pipeline, const SinkRecord& stored, std::string_view takes) {
  return fmt::format(
      "pipeline \"{}\" last sent to another sink, {}; this run {} that sink's events and send them to {} "
      "instead. To send to both, choose another --pipeline; to watch events, use `outferry tail`",
      pipeline.name, stored.current, takes, pipeline.destination->identity());
}

}  // namespace outferry::operations
