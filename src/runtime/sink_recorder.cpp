#include "runtime/sink_recorder.hpp"

#include <utility>

#include "databases/sql/stored_sink.hpp"

namespace outferry {
namespace {

constexpr auto retry_interval = std::chrono::seconds(3);

std::string describe_change(const Pipeline& pipeline, const sql::StoredSink& stored, std::string_view takes) {
  return fmt::format(
      "pipeline \"{}\" last sent to another sink, {}; this run {} that sink's events and send them to {} "
      "instead. To send to both, choose another --pipeline; to watch events, use `outferry tail`",
      pipeline.name, stored.current, takes, pipeline.destination->identity());
}

}  // namespace

std::vector<std::string> check_stored_sink(const Pipeline& pipeline, sql::Connection& connection) {
  const Database& database = *pipeline.database;
  if (auto reason = sql::why_sinks_are_unreadable(database, connection)) return {std::move(*reason)};
  std::vector<std::string> warnings;
  if (auto reason = sql::why_sinks_are_unrecorded(database, connection))
    warnings.push_back(std::move(*reason));
  const auto stored = sql::read_sink(database, connection, pipeline.name);
  if (stored.is_changed_by(pipeline.destination->identity())) {
    warnings.push_back(describe_change(pipeline, stored, "would, as the leader, take"));
  }
  return warnings;
}

void SinkRecorder::record(sql::Connection& connection) {
  if (Clock::now() < next_try_) return;
  const Database& database = *pipeline_.database;
  if (sql::why_sinks_are_unrecorded(database, connection)) {
    next_try_ = Clock::now() + retry_interval;
    if (std::exchange(has_warned_, true)) return;
    for (const auto& warning : check_stored_sink(pipeline_, connection))
      monitor_.log(log::Level::warn, warning);
    return;
  }
  const auto sink = pipeline_.destination->identity();
  const auto before = sql::record_sink(database, connection, pipeline_.name, sink);
  if (before.is_changed_by(sink))
    monitor_.log(log::Level::warn, describe_change(pipeline_, before, "will take"));
  next_try_ = Instant::max();
}

}  // namespace outferry
