#include "retention/own_table.hpp"

#include "databases/marker.hpp"
#include "databases/sql/pipelines.hpp"
#include "databases/sql/shards.hpp"
#include "databases/sql/shared_rows.hpp"
#include "databases/table/layout.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::retention {
namespace {

std::unique_ptr<PublishedRows> published_rows(sql::Connection& connection, const std::string& pipeline,
                                              const Source& source) {
  if (const Marker* marker = source.marker()) return marker->published_rows(connection, pipeline);
  throw ConfigError(
      "table {} cannot be pruned, since pipeline {} does not mark the rows that it has delivered; have the "
      "application delete them",
      source.settings().at("table"), pipeline);
}

// Without its schema, which one pipeline may name and another leave out.
std::string short_table_name(const std::string& table) {
  return lowercase(table::TableName::parse(table).value_or(table::TableName{}).name);
}

// One that marks nothing sends the table's rows when it starts and when it loses its slot, and no row says
// whether it has had that one.
void refuse_other_readers(const Database& database, sql::Connection& connection, const std::string& pipeline,
                          const Source& source) {
  const auto name = short_table_name(source.settings().at("table"));
  for (const auto& other : sql::inspect_pipelines(database, connection)) {
    // A pipeline whose settings are too damaged to name its table may read this one.
    if (other.name == pipeline || (other.table && short_table_name(*other.table) != name)) continue;
    if (!connection.run({"SELECT 1 FROM {tables} WHERE pipeline = ?", other.name}).rows.empty()) continue;
    throw ConfigError(
        "table {} is held back by pipeline {}, {}", source.settings().at("table"), other.name,
        other.table ? "which reads it too and marks nothing" : "whose stored settings cannot be read");
  }
}

}  // namespace

void refuse_archive_of_own_table(const Archive& archive) {
  if (archive.is_none()) return;
  throw ConfigError(
      "a table of your own cannot be archived, since an archive would lack its other columns; use --archive "
      "none, and copy its rows with a delete trigger");
}

void check_wish(sql::Connection& connection, const std::string& pipeline, const Source& source,
                const Wish& wish) {
  if (is_managed(source)) return;
  refuse_archive_of_own_table(wish.archive.value_or(Archive{}));
  if (wish.period.value_or(forever) == forever) return;
  try {
    published_rows(connection, pipeline, source);
  } catch (const ConfigError& error) {
    throw ConfigError("{}; to relay without pruning, set retention to off", error.what());
  }
}

OwnTablePruner::OwnTablePruner(const Database& database, sql::Connection& connection,
                               const std::string& pipeline, const Source& source)
    : connection_(connection), pipeline_(pipeline), holds_(database, connection) {
  // A reader of the log learns here whether its table has marks.
  sql::shard_positions(connection, pipeline, source);
  rows_ = published_rows(connection, pipeline, source);
  refuse_other_readers(database, connection, pipeline, source);
}

PruneReport OwnTablePruner::run(const PruneRequest& request, std::string& resume_at) {
  PruneReport report;
  const Timestamp now = sql::server_time(connection_);
  while (!report.is_complete && request.should_go_on(report.removed)) {
    const auto stretch = rows_->survey(connection_, resume_at, request.cutoff, now);
    if (!stretch) {
      resume_at.clear();
      break;
    }
    if (request.dry_run) {
      report.removed += std::ssize(stretch->removable);
    } else if (!stretch->removable.empty() && !remove(stretch->removable, report)) {
      break;
    }
    if (stretch->pending > 0) report.held["pipeline " + pipeline_] += stretch->pending;
    const bool is_rest_young = is_oldest_first() && stretch->removable.empty() && stretch->has_young_rows;
    resume_at = is_rest_young && !request.thorough ? "" : stretch->next;
    report.is_complete = resume_at.empty();
  }
  return report;
}

bool OwnTablePruner::remove(const std::vector<std::string>& row_ids, PruneReport& report) {
  bool is_current = false;
  sql::shared_rows_transaction(connection_, [&] {
    is_current = holds_.lock_if_current(connection_);
    if (is_current) report.removed += rows_->remove(connection_, row_ids);
  });
  return is_current;
}

}  // namespace outferry::retention
