#include "replay/queue.hpp"

#include "databases/sql/parked_ranges.hpp"
#include "databases/sql/pipelines.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::replay {
namespace {

constexpr std::int64_t remembered = 20;
constexpr std::int64_t max_request_bytes = 16 << 20;

sql::Statement row_of(const Replay& replay) {
  return {"pipeline = ? AND number = ?", replay.pipeline, replay.number};
}

sql::Statement lease_of(const std::string& pipeline, std::int64_t number) {
  return {"pipeline = ? AND shard = ?", pipeline, shard_of(number)};
}

Replay replay_from(sql::Row row) {
  Replay replay{.pipeline = row[0].string(),
                .number = row[1].number,
                .total = row[3].number,
                .queued_at = row[4].time(),
                .state = static_cast<State>(row[5].number),
                .last_error = row[6].string(),
                .is_led = row[8].number != 0};
  try {
    replay.progress = Progress::parse(row[7].text);
    replay.request = Request::parse(row[2].text);
  } catch (const Error& error) {
    replay.is_damaged = true;
    replay.progress = {};
    replay.last_error =
        fmt::format("{}; drop it with `outferry replay --cancel {}`", error.what(), replay.number);
  }
  return replay;
}

std::vector<Replay> read_replays(sql::Connection& connection, const sql::Statement& condition) {
  const auto found = connection.run({R"(
      SELECT r.pipeline, number, CASE WHEN length(request) <= ? THEN request END, total, queued_us, finished,
             substr(last_error, 1, 1000), substr(l.position, 1, 100), expires_us > {now}
      FROM {replays} r LEFT JOIN {leases} l ON l.pipeline = r.pipeline AND shard = -number
      WHERE ? ORDER BY number)",
                                     max_request_bytes, condition});
  std::vector<Replay> replays;
  replays.reserve(found.rows.size());
  for (const sql::Row row : found.rows) replays.push_back(replay_from(row));
  return replays;
}

void forget_old(sql::Connection& connection, const std::string& pipeline, std::int64_t last_number) {
  const auto old = connection.run(
      {"SELECT number FROM {replays} r WHERE pipeline = ? AND number <= ? AND finished > 0 AND NOT EXISTS "
       "(SELECT 1 FROM {parked} p WHERE p.pipeline = r.pipeline AND shard = -number)",
       pipeline, last_number});
  for (const sql::Row row : old.rows) {
    connection.run({"DELETE FROM {leases} WHERE ?", lease_of(pipeline, row[0].number)});
    connection.run({"DELETE FROM {intents} WHERE ?", lease_of(pipeline, row[0].number)});
    connection.run({"DELETE FROM {replays} WHERE pipeline = ? AND number = ?", pipeline, row[0].number});
  }
}

}  // namespace

std::string_view Replay::state_name() const {
  if (state == State::unfinished) return is_led ? "running" : "queued";
  return state == State::finished ? "finished" : "cancelled";
}

sql::Statement Replay::passed() const {
  return {"seq <= ? OR seq > ?", std::max(progress.seq, request.first_seq - 1), request.last_seq};
}

std::int64_t queue_replay(sql::Connection& connection, const std::string& pipeline, const Request& request,
                          std::int64_t total) {
  std::int64_t number = 0;
  sql::transaction(connection, [&] {
    sql::interrupt_pruning(connection);
    sql::require_pipeline(connection, pipeline);
    number =
        connection.run({"SELECT max(number) FROM {replays} WHERE pipeline = ?", pipeline}).value().number + 1;
    connection.run(
        {"INSERT INTO {replays} (pipeline, number, request, total, queued_us) VALUES (?, ?, ?, ?, {now})",
         pipeline, number, request.json(), total});
    connection.run(
        {"INSERT INTO {leases} (pipeline, shard, position) VALUES (?, ?, '')", pipeline, shard_of(number)});
    forget_old(connection, pipeline, number - remembered);
  });
  return number;
}

void set_total(sql::Connection& connection, const Replay& replay, std::int64_t total) {
  connection.run({"UPDATE {replays} SET total = ? WHERE ?", total, row_of(replay)});
}

std::vector<Replay> list_replays(sql::Connection& connection, const std::string& pipeline) {
  return read_replays(connection, {"r.pipeline = ?", pipeline});
}

Replay read_replay(sql::Connection& connection, const std::string& pipeline, std::int64_t number) {
  auto found = read_replays(connection, {"r.pipeline = ? AND number = ?", pipeline, number});
  if (found.empty()) {
    throw ConfigError("pipeline \"{}\" has no replay {}; `outferry replay --list` shows them", pipeline,
                      number);
  }
  return std::move(found.front());
}

std::int64_t count_parked(sql::Connection& connection, const Replay& replay) {
  return connection.run({"SELECT count(*) FROM {parked} WHERE ?", lease_of(replay.pipeline, replay.number)})
      .value()
      .number;
}

std::vector<std::int64_t> due_replays(sql::Connection& connection, const std::string& pipeline,
                                      std::int64_t limit) {
  const auto found = connection.run(
      {"SELECT number FROM {replays} r WHERE pipeline = ? AND (finished = 0 OR (finished = 1 AND EXISTS "
       "(SELECT 1 FROM {intents} i WHERE i.pipeline = r.pipeline AND shard = -number))) ORDER BY number "
       "LIMIT ?",
       pipeline, limit});
  std::vector<std::int64_t> numbers;
  numbers.reserve(found.rows.size());
  for (const sql::Row row : found.rows) numbers.push_back(row[0].number);
  return numbers;
}

void set_state(sql::Connection& connection, const Replay& replay, State state, const std::string& error) {
  connection.run({"UPDATE {replays} SET finished = ?, last_error = ? WHERE ? AND finished <> ?",
                  static_cast<int>(state), printable_ascii(error, 1000), row_of(replay),
                  static_cast<int>(State::cancelled)});
}

void cancel_replay(sql::Connection& connection, const Replay& replay) {
  const sql::Statement lease = lease_of(replay.pipeline, replay.number);
  sql::delete_parked(connection, lease);
  sql::transaction(connection, [&] {
    // The new epoch ends the term of the relay that serves it, before it can park more.
    connection.run({"UPDATE {leases} SET epoch = epoch + 1, holder = NULL, expires_us = 0 WHERE ?", lease});
    connection.run({"DELETE FROM {parked} WHERE ?", lease});
    connection.run({"DELETE FROM {intents} WHERE ?", lease});
    set_state(connection, replay, State::cancelled);
  });
}

}  // namespace outferry::replay
