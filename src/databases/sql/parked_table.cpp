#include "databases/sql/parked_table.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "core/overlong.hpp"
#include "databases/sql/odd_answer.hpp"
#include "databases/sql/repairs.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

constexpr std::size_t rows_per_statement = 128;
constexpr std::size_t ordinals_per_statement = 1024;
constexpr std::int64_t rows_per_page = 5000;
constexpr std::int64_t intents_per_call = 1000;
constexpr std::size_t max_error_bytes = 1000;

constexpr const char* waits_its_turn = "(lane > 0 OR state <> 'dead')";

ParkedState state_named(std::string_view name) {
  return name == "dead" ? ParkedState::dead : name == "held" ? ParkedState::held : ParkedState::retrying;
}

Statement values_of(const ShardId& shard, const Commit::NewRow& parked) {
  const Parked& row = parked.row;
  const Record& record = *parked.record;
  const auto payload = record.payload ? std::optional(Blob{*record.payload}) : std::nullopt;
  Statement values("(?, ?, ?, ?, ?, ?, ?, {now} + ?, {now}, ?, ", shard.pipeline, shard.shard, row.ordinal,
                   row.lane, name_of(row.state), row.attempts, storable_error(row), row.next_try_in.count(),
                   record.bytes());
  return values.add("?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record.id, record.topic, record.key, payload,
                    record.type, record.content_type, record.headers,
                    record.created_at.time_since_epoch().count(), record.seq, record.row_id, record.oversize,
                    record.resend, record.partition);
}

}  // namespace

Statement bounded_record_columns(std::int64_t max_name_bytes, bool with_content) {
  const auto is_long = [&](const char* column) {
    return Statement("length(?) > ?", Raw{column}, Raw{std::to_string(max_name_bytes)});
  };
  const auto name = [&](const char* column) {
    return Statement("CASE WHEN ? THEN '?' ELSE ? END", is_long(column), Raw{std::string(overlong::stand_in)},
                     Raw{column});
  };
  const auto content = [&](const char* column) { return Raw{with_content ? column : "NULL"}; };
  const std::array names{"id", "topic", "event_key", "type", "content_type"};
  return {
      "?, ?, ?, ?, ?, ?, ?, created_us, seq, row_id, CASE WHEN ? THEN ? ELSE oversize END, resend, "
      "partition_number",
      name("id"),
      name("topic"),
      name("event_key"),
      content("payload"),
      name("type"),
      name("content_type"),
      content("headers"),
      join(names, " OR ", is_long),
      Raw{std::to_string(overlong::size)}};
}

Record record_from(Row row) {
  return {
      .id = row[0].text,
      .topic = row[1].text,
      .key = row[2].maybe_text(),
      .payload = row[3].maybe_text(),
      .type = row[4].text,
      .content_type = row[5].text,
      .headers = row[6].text,
      .created_at = Timestamp(Duration(row[7].number)),
      .seq = row[8].number,
      .row_id = row[9].text,
      .oversize = row[10].number,
      .resend = row[11].number,
      .partition = row[12].is_null ? std::nullopt : std::optional(static_cast<std::int32_t>(row[12].number))};
}

std::string storable_error(const Parked& row) { return printable_ascii(row.last_error, max_error_bytes); }

const char* name_of(ParkedState state) {
  return state == ParkedState::dead ? "dead" : state == ParkedState::held ? "held" : "retrying";
}

ParkedTable::ParkedTable(Connection& connection, const ShardId& shard)
    : connection_(connection),
      shard_(shard),
      in_shard_("pipeline = ? AND shard = ?", shard.pipeline, shard.shard) {}

Statement ParkedTable::among(std::span<const Ordinal> ordinals) const {
  return {"? AND ordinal IN (?)", in_shard_, list(ordinals)};
}

// Each page starts after the last lane seen, so the rows held in a long lane are never all read.
bool ParkedTable::read_more_heads(std::vector<Parked>& heads) {
  const Lane after = heads.empty() ? std::numeric_limits<Lane>::min() : heads.back().lane;
  const auto page = connection_.run(
      {"SELECT ordinal, lane, state, next_try_us - {now} FROM {parked} WHERE ? AND lane > ? AND ? "
       "ORDER BY lane, ordinal LIMIT ?",
       in_shard_, after, Raw{waits_its_turn}, rows_per_page});
  if (!std::ranges::is_sorted(page.rows, {}, [](Row row) { return std::pair(row[1].number, row[0].number); }))
    refuse_answer("rows out of order");
  for (const Row row : page.rows) {
    if (!heads.empty() && heads.back().lane == row[1].number) continue;
    heads.push_back({.ordinal = row[0].number,
                     .lane = row[1].number,
                     .state = state_named(row[2].text),
                     .next_try_in = Duration(std::max<std::int64_t>(row[3].number, 0))});
  }
  return std::ssize(page.rows) == rows_per_page;
}

// Of the first rows of each lane. PostgreSQL would take longer to plan a branch for each lane than to run it.
Statement ParkedTable::select_sizes(std::span<const Lane> lanes, std::size_t rows_per_lane) const {
  const auto first_rows = [&](const Statement& lane) -> Statement {
    return {
        "(SELECT lane, ordinal, bytes, oversize FROM {parked} WHERE ? AND lane = ? AND ? "
        "ORDER BY lane, ordinal LIMIT ?) AS first_rows",
        in_shard_, lane, Raw{waits_its_turn}, rows_per_lane};
  };
  if (connection_.has_lateral_joins()) {
    return {"SELECT first_rows.* FROM unnest(ARRAY[?]) AS wanted, LATERAL ?", list(lanes),
            first_rows("wanted")};
  }
  return join(lanes, " UNION ALL ", [&](Lane lane) {
    return Statement("SELECT * FROM ?", first_rows({"?", lane}));
  });
}

// Sizes come first, so that only the payloads that fit the limit are read.
Load ParkedTable::load(std::span<const Lane> lanes, BatchLimits limits, std::int64_t max_event_bytes) {
  const std::size_t per_lane = std::max<std::size_t>(limits.events / lanes.size(), 1);
  const auto sizes = connection_.run({"? ORDER BY ordinal", select_sizes(lanes, per_lane + 1)});
  require_ascending(sizes, 1);

  Load load;
  std::vector<Ordinal> chosen;
  std::map<Lane, std::size_t> seen;
  std::size_t bytes = 0;
  for (const Row row : sizes.rows) {
    const Lane lane = row[0].number;
    if (++seen[lane] <= per_lane && bytes < limits.bytes) {
      chosen.push_back(row[1].number);
      bytes += row[2].number + (row[3].number <= max_event_bytes ? row[3].number : 0);
    } else if (std::ranges::count(load.unfinished, lane) == 0) {
      load.unfinished.push_back(lane);
    }
  }
  if (chosen.empty()) return load;

  const auto found = connection_.run(
      {"SELECT ordinal, lane, state, attempts, substr(last_error, 1, 1000), ? FROM {parked} WHERE ?",
       bounded_record_columns(overlong::max_name_bytes(max_event_bytes), true), among(chosen)});
  if (found.rows.size() != chosen.size()) throw Error("parked events were changed by another relay");
  auto rows = found.rows;
  std::ranges::sort(rows, {}, [](Row row) { return std::pair(row[1].number, row[0].number); });
  load.batch.storage = found.storage;
  for (const Row row : rows) {
    load.rows.push_back({row[0].number, row[1].number, state_named(row[2].text),
                         static_cast<std::int32_t>(row[3].number), row[4].string()});
    load.batch.bytes += load.batch.events.emplace_back(Event{record_from(row.subspan(5))}).record.bytes();
  }
  return load;
}

std::vector<Intent> ParkedTable::intents() {
  const auto found =
      connection_.run({"SELECT ordinal, action, (SELECT lane FROM {parked} p WHERE p.pipeline = i.pipeline "
                       "AND p.shard = i.shard "
                       "AND p.ordinal = i.ordinal) FROM {intents} i WHERE ? ORDER BY ordinal LIMIT ?",
                       in_shard_, intents_per_call});
  std::vector<Intent> intents;
  for (const Row row : found.rows) {
    // An intent that arrived after its row had left is cleared by discarding that row again.
    const bool is_late = row[2].is_null;
    const auto action = row[1].text == "retry" && !is_late ? Intent::Action::retry : Intent::Action::discard;
    intents.push_back({row[0].number, is_late ? -row[0].number : row[2].number, action});
  }
  return intents;
}

std::map<Ordinal, std::string> ParkedTable::row_ids(const std::vector<Ordinal>& ordinals) {
  std::map<Ordinal, std::string> ids;
  in_chunks(ordinals, ordinals_per_statement, [&](auto chunk) {
    const auto found = connection_.run({"SELECT ordinal, row_id FROM {parked} WHERE ?", among(chunk)});
    for (const Row row : found.rows) ids[row[0].number] = row[1].text;
  });
  return ids;
}

void ParkedTable::insert(const std::vector<Commit::NewRow>& rows) {
  in_chunks(rows, rows_per_statement, [&](auto chunk) {
    connection_.run(
        {"INSERT INTO {parked} (pipeline, shard, ordinal, lane, state, attempts, last_error, next_try_us, "
         "parked_us, bytes, ?) VALUES ?",
         Raw{record_columns}, join(chunk, ", ", [&](const auto& row) { return values_of(shard_, row); })});
  });
}

void ParkedTable::update(const std::vector<Parked>& rows) {
  in_chunks(rows, rows_per_statement, [&](auto chunk) {
    const auto each = [&](auto value_of) -> Statement {
      const auto branch = [&](const Parked& row) {
        return Statement("WHEN ? THEN ?", row.ordinal, value_of(row));
      };
      return {"CASE ordinal ? END", join(chunk, " ", branch)};
    };
    std::vector<Ordinal> ordinals;
    for (const Parked& row : chunk) ordinals.push_back(row.ordinal);
    connection_.run(
        {"UPDATE {parked} SET lane = ?, state = ?, attempts = ?, last_error = ?, next_try_us = {now} + ? "
         "WHERE ?",
         each([](const Parked& row) { return row.lane; }),
         each([](const Parked& row) { return name_of(row.state); }),
         each([](const Parked& row) { return row.attempts; }), each(storable_error),
         each([](const Parked& row) { return row.next_try_in.count(); }), among(ordinals)});
  });
}

void ParkedTable::revive(const std::vector<Ordinal>& ordinals) {
  in_chunks(ordinals, ordinals_per_statement, [&](auto chunk) {
    connection_.run(
        {"UPDATE {parked} SET state = 'retrying', attempts = 0, next_try_us = 0, resend = {now} WHERE ?",
         among(chunk)});
    // A discard that has replaced the retry since then stays.
    connection_.run({"DELETE FROM {intents} WHERE ? AND action = 'retry'", among(chunk)});
    apply_repairs(connection_, among(chunk));
  });
}

void ParkedTable::remove(const std::vector<Ordinal>& ordinals) {
  in_chunks(ordinals, ordinals_per_statement, [&](auto chunk) {
    connection_.run({"DELETE FROM {parked} WHERE ?", among(chunk)});
    connection_.run({"DELETE FROM {intents} WHERE ?", among(chunk)});
  });
}

}  // namespace outferry::sql
