#include "retention/user_table.hpp"

#include "retention/policy.hpp"
#include "sources/table_name.hpp"
#include "support/text.hpp"

namespace outferry::retention {
namespace {

Pruning& pruning_of(const UserTable& table) {
  Pruning* pruning = table.source.features().pruning;
  if (pruning == nullptr) {
    throw ConfigError(
        "table {} cannot be pruned, since pipeline {} does not mark the rows that it has delivered; have the "
        "application delete them",
        table.name, table.pipeline);
  }
  if (const auto obstacle = pruning->find_obstacle()) throw ConfigError("{}", *obstacle);
  return *pruning;
}

// Tables are compared without their schema, which one pipeline may name and another leave out.
std::string without_schema(const std::string& table) {
  return lowercase(TableName::parse(table).value_or(TableName{}).name);
}

// No row may be pruned while a pipeline that marks nothing reads the table. Such a pipeline sends all rows
// when it starts, and again when it loses its log slot, and no row says whether that pipeline has had it.
void refuse_other_readers(const UserTable& table, Pipelines& pipelines) {
  using Outbox = StoredPipeline::Outbox;
  for (const StoredPipeline& other : pipelines.list()) {
    const bool reads_table =
        other.outbox == Outbox::user_table && without_schema(other.user_table) == without_schema(table.name);
    if (other.name == table.pipeline || (!reads_table && other.outbox != Outbox::unknown)) continue;
    if (pipelines.marks_rows(other.name)) continue;
    throw ConfigError(
        "table {} is held back by pipeline {}, {}", table.name, other.name,
        reads_table ? "which reads it too and marks nothing" : "whose stored settings cannot be read");
  }
}

}  // namespace

void refuse_archive_of_user_table(const history::Archive& archive) {
  if (archive.is_none()) return;
  throw ConfigError(
      "a table of your own cannot be archived, since an archive would lack its other columns; use --archive "
      "none, and copy its rows with a delete trigger");
}

void check_settings(const UserTable& table, const RetentionSettings& settings) {
  refuse_archive_of_user_table(settings.archive.value_or(history::Archive{}));
  if (settings.period.value_or(forever) == forever) return;
  try {
    pruning_of(table);
  } catch (const ConfigError& error) {
    throw ConfigError("{}; to relay without pruning, set retention to off", error.what());
  }
}

Pruning& prepare_pruning(const UserTable& table, Store& store, PruneRequest& request) {
  // The fence is read first, so that a pipeline which the look below misses has made it stale.
  request.fence = store.prune_fence();
  request.pipeline = table.pipeline;
  Pruning& pruning = pruning_of(table);
  refuse_other_readers(table, store.pipelines());
  return pruning;
}

}  // namespace outferry::retention
