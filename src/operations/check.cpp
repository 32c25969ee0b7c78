#include "operations/check.hpp"

#include <utility>

#include "retention/user_table.hpp"

namespace outferry::operations {

std::vector<std::string> check_outbox(const Pipeline& pipeline, const OutboxConnection& outbox) {
  auto warnings = outbox.session().check();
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
