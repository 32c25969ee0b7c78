#include "databases/sql/pipelines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "databases/sql/marked_rows.hpp"
#include "databases/sql/parked_ranges.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

using SourceSettings = std::map<std::string, std::string>;

// Null for settings of a size that no relay would have stored.
constexpr const char* bounded_source = "CASE WHEN length(source) <= 262144 THEN source END";

std::optional<SourceSettings> parse_settings(std::string_view stored) {
  const auto json = nlohmann::json::parse(stored, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() ||
      !std::all_of(json.begin(), json.end(), [](auto& value) { return value.is_string(); })) {
    return std::nullopt;
  }
  return json.get<SourceSettings>();
}

std::string damaged_settings(const std::string& pipeline) {
  return fmt::format(
      "the stored settings of pipeline \"{0}\" are damaged; restore its `source` in the table of pipelines, "
      "or `outferry pipeline remove {0}`",
      printable(pipeline));
}

// Throws unless the pipeline may be removed. Returns the number of its parked events.
std::int64_t require_removable(Connection& connection, const std::string& name, const Statement& live_leases,
                               bool force) {
  const auto led = connection.run({"SELECT holder FROM ?", live_leases});
  if (!led.rows.empty()) {
    throw Error("pipeline \"{}\" is being run by {}; stop its relays first", name, led.value().text);
  }
  const auto parked =
      connection.run({"SELECT count(*) FROM {parked} WHERE pipeline = ?", name}).value().number;
  if (parked > 0 && !force) {
    throw Error("pipeline \"{}\" has {} parked events; retry or discard them, or drop them with --force",
                name, parked);
  }
  return parked;
}

// Deletes what is too much for the transaction that removes the pipeline, which holds SQLite's one write
// lock. It stops if a relay starts meanwhile.
void shrink_pipeline(Connection& connection, const std::string& name, bool force) {
  constexpr std::int64_t rows_per_delete = 8192;
  const Statement live_leases("{leases} WHERE pipeline = ? AND abs(expires_us) > {now}", name);
  const Statement is_idle("NOT EXISTS (SELECT 1 FROM ?)", live_leases);
  const Statement of_pipeline("pipeline = ?", name);
  if (require_removable(connection, name, live_leases, force) > rows_per_delete) {
    delete_parked(connection, of_pipeline, is_idle);
  }
  while (true) {
    const auto edge =
        connection.run({"SELECT row_id FROM {set_aside} WHERE ? ORDER BY row_id LIMIT 1 OFFSET ?",
                        of_pipeline, rows_per_delete});
    if (edge.rows.empty()) return;
    const Statement some("DELETE FROM {set_aside} WHERE ? AND row_id < ? AND ?", of_pipeline,
                         edge.value().text, is_idle);
    if (connection.run(some).changed == 0) return;
  }
}

}  // namespace

void interrupt_pruning(Connection& connection) {
  connection.run("UPDATE {pruning} SET revision = revision + 1");
}

void require_same_outbox(Connection& connection, const std::string& name, const Source& source) {
  const auto outbox_of = [](const SourceSettings& settings) {
    return settings.contains("table") ? "--table " + settings.at("table") : "outferry's own table";
  };
  const auto stored = connection.run({"SELECT ? FROM {pipelines} WHERE name = ?", Raw{bounded_source}, name});
  const auto settings = stored.rows.empty() ? source.settings() : parse_settings(stored.value().text);
  if (!settings) throw ConfigError("{}", damaged_settings(name));
  const auto wanted = outbox_of(source.settings());
  const auto read = outbox_of(*settings);
  if (read != wanted) {
    throw ConfigError(
        "pipeline \"{0}\" reads {1}, and its progress does not apply to {2}; choose another --pipeline, or "
        "`outferry pipeline remove {0}` first",
        name, read, wanted);
  }
  if (const Marker* marker = source.marker()) require_own_table(connection, *marker, name);
}

void register_pipeline(Connection& connection, const std::string& name, const Source& source, Start start,
                       std::int64_t shards) {
  require_same_outbox(connection, name, source);
  const Marker* marker = source.marker();
  const auto settings = nlohmann::json(source.settings()).dump();
  const auto stored = connection.run({"SELECT source FROM {pipelines} WHERE name = ?", name});
  if (!stored.rows.empty()) {
    if (marker != nullptr) take_table(connection, *marker, name);
    if (stored.value().text != settings) {
      connection.run({"UPDATE {pipelines} SET source = ? WHERE name = ?", settings, name});
    }
    return;
  }
  const auto position = start == Start::now ? source.present(connection) : "";
  transaction(connection, [&] {
    interrupt_pruning(connection);
    // Of relays that start together, the one that inserts the lease also inserts the pipeline.
    const auto lease = connection.run(
        {"INSERT INTO {leases} (pipeline, shard, position) VALUES (?, 0, ?) {or_nothing}", name, position});
    if (lease.changed == 0) return require_same_outbox(connection, name, source);
    if (marker != nullptr) take_table(connection, *marker, name);
    for (std::int64_t shard = 1; shard < shards; ++shard) {
      connection.run(
          {"INSERT INTO {leases} (pipeline, shard, position) VALUES (?, ?, ?)", name, shard, position});
    }
    connection.run({"INSERT INTO {pipelines} (name, source) VALUES (?, ?)", name, settings});
  });
}

std::vector<StoredPipeline> inspect_pipelines(const Database& database, Connection& connection) {
  std::vector<StoredPipeline> pipelines;
  const auto found =
      connection.run({"SELECT name, paused, ? FROM {pipelines} ORDER BY name", Raw{bounded_source}});
  for (const Row row : found.rows) {
    StoredPipeline& pipeline = pipelines.emplace_back(StoredPipeline{row[0].string(), row[1].number != 0});
    const auto settings = parse_settings(row[2].text);
    if (!settings) {
      pipeline.defect = damaged_settings(pipeline.name);
      continue;
    }
    pipeline.table = settings->contains("table") ? settings->at("table") : "";
    try {
      Options options;
      for (const auto& [name, value] : *settings) options.set(name, value, "the stored pipeline");
      pipeline.source = database.source(options);
    } catch (const Error& error) {
      pipeline.defect = fmt::format(
          "this release does not understand the stored settings of pipeline \"{}\" ({}); its next `outferry "
          "run` replaces them",
          printable(pipeline.name), printable(error.what(), 500));
    }
  }
  return pipelines;
}

void require_pipeline(Connection& connection, const std::string& name) {
  std::vector<std::string_view> names;
  const auto found = connection.run("SELECT name FROM {pipelines} ORDER BY name");
  for (const Row row : found.rows) names.push_back(row[0].text);
  if (std::ranges::count(names, name) > 0) return;
  throw ConfigError("there is no pipeline \"{}\"; {}", printable(name),
                    names.empty() ? "the first `outferry run` creates one"
                                  : fmt::format("this database has: {}", fmt::join(names, ", ")));
}

void set_paused(Connection& connection, const std::string& name, bool paused) {
  require_pipeline(connection, name);
  connection.run({"UPDATE {pipelines} SET paused = ? WHERE name = ?", paused, name});
}

void remove_pipeline(const Database& database, Connection& connection, const std::string& name, bool force) {
  require_pipeline(connection, name);
  shrink_pipeline(connection, name, force);
  transaction(connection, [&] {
    // The start of a position is enough to name its slot.
    const auto positions =
        connection.run({"SELECT substr(position, 1, 4096) FROM {leases} WHERE pipeline = ?", name});
    // Deleting locks the leases, so that no relay can claim one and park more.
    connection.run({"DELETE FROM {leases} WHERE pipeline = ? AND abs(expires_us) <= {now}", name});
    require_removable(connection, name, {"{leases} WHERE pipeline = ?", name}, force);
    connection.run({"DELETE FROM {parked} WHERE pipeline = ?", name});
    connection.run({"DELETE FROM {intents} WHERE pipeline = ?", name});
    connection.run({"DELETE FROM {replays} WHERE pipeline = ?", name});
    connection.run({"DELETE FROM {relays} WHERE pipeline = ?", name});
    connection.run({"DELETE FROM {repairs} WHERE pipeline = ? AND applied_us IS NULL", name});
    connection.run({"DELETE FROM {set_aside} WHERE pipeline = ?", name});
    connection.run({"DELETE FROM {tables} WHERE pipeline = ?", name});
    connection.run({"DELETE FROM {pipelines} WHERE name = ?", name});
    for (const Row row : positions.rows) connection.leave_log(row[0].string(), Connection::Leaving::abandon);
    database.drop_leftovers(connection, name);
  });
}

Timestamp server_time(Connection& connection) { return connection.run("SELECT {now}").value().time(); }

std::string outbox_id(Connection& connection) {
  return connection.run("SELECT id FROM {outbox}").value().string();
}

}  // namespace outferry::sql
