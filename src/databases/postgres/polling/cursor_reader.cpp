#include "databases/postgres/polling/cursor_reader.hpp"

#include <algorithm>
#include <utility>

#include "databases/postgres/common/snapshot.hpp"
#include "sources/managed/event_places.hpp"

namespace outferry::postgres {
namespace {

using Phase = CursorPosition::Phase;

const ServerSettings pinned_plans = {{"enable_seqscan", "off"},
                                     {"enable_bitmapscan", "off"},
                                     {"max_parallel_workers_per_gather", "0"},
                                     {"plan_cache_mode", "force_generic_plan"}};

// octet_length() does not fetch a TOASTed value.
constexpr const char* stored_columns =
    R"(
    seq, created_at, id, topic, key, type, content_type, headers, payload,
    coalesce(octet_length(payload), 0)::bigint
      + (octet_length(id) + octet_length(topic) + coalesce(octet_length(key), 0) + coalesce(octet_length(type), 0)
         + coalesce(octet_length(content_type), 0))
      + coalesce(octet_length(headers::text), 0) AS size)";

constexpr int totalled_reads_after_large_row = 16;
// How long a reader goes on looking for rows from another cluster, after it starts or last sees a
// subscription. A subscription shows in the catalog, but other tools that copy rows do not.
constexpr auto arrivals_after_copy = std::chrono::minutes(10);

// The first row says what the statement saw, so that an empty read has it too: the snapshot as its id, the
// server's identity as its topic, and a key if the table is being replicated to.
sql::Statement select_first_row() {
  return {R"(
      SELECT NULL::bigint AS seq, NULL::timestamptz AS created_at, pg_current_snapshot()::varchar AS id,
             {server}::varchar AS topic, CASE WHEN ? THEN 'subscribed' END::varchar AS key, NULL::varchar AS type,
             NULL::varchar AS content_type, NULL::json AS headers, NULL::bytea AS payload, NULL::bigint AS size)",
          is_subscribed()};
}

sql::Statement only_if_within(std::int64_t bytes, std::initializer_list<const char*> columns) {
  return sql::join(columns, ", ", [&](const char* column) {
    return sql::Statement("CASE WHEN size <= ? THEN ? END", bytes, sql::Raw{column});
  });
}

sql::Statement select_small(const sql::Statement& candidates, std::int64_t row_bytes) {
  return {"? UNION ALL SELECT seq, created_at, ?, size FROM (?) AS candidates", select_first_row(),
          only_if_within(row_bytes, {"id", "topic", "key", "type", "content_type", "headers", "payload"}),
          candidates};
}

sql::Statement select_any(const sql::Statement& candidates, std::size_t total_bytes, std::int64_t row_bytes) {
  return {
      R"(
      ? UNION ALL SELECT seq, created_at, id, topic, key, type, content_type, ?, size
      FROM (SELECT *, sum(size::float8) OVER (ROWS UNBOUNDED PRECEDING) AS total FROM (?) AS candidates) AS sized
      WHERE total - size < ?)",
      select_first_row(), only_if_within(row_bytes, {"headers", "payload"}), candidates, total_bytes};
}

std::optional<std::string_view> nullable(const PGresult* result, int row, int column) {
  const auto value = field(result, row, column);
  return value.empty() && PQgetisnull(result, row, column) != 0 ? std::nullopt : std::optional(value);
}

// What one read means for the position.
struct Progress {
  CursorPosition from;
  std::string snapshot;
  bool cut;  // a limit cut the read short

  CursorPosition after(const Batch& batch, std::size_t done) const {
    const bool exhausted = done == batch.events.size() && !cut;
    CursorPosition to = from;
    if (done > 0) to.after = batch.events[done - 1].record.seq;
    if (from.phase != Phase::steady) return exhausted ? to.after_phase() : to;
    to.target = snapshot;
    to.phase = Phase::late;
    return exhausted || to.after > from.high ? to.after_phase() : to;
  }
};

}  // namespace

CursorReader::CursorReader(const Address& address, const ReaderStart& start, std::optional<bool> use_bell)
    : connection_(address, start.connect, pinned_plans),
      bell_(connection_, use_bell),
      server_(start.server),
      max_event_bytes_(start.max_event_bytes),
      position_(CursorPosition::parse(start.position)),
      expects_arrivals_until_(Clock::now() + arrivals_after_copy),
      last_seq_at_start_(connection_.select_number("SELECT max(seq) FROM {events}")) {}

sql::Statement CursorReader::candidates(std::size_t count) const {
  const auto in_order = [&](const sql::Statement& condition) -> sql::Statement {
    return {"SELECT ? FROM {events} WHERE ? ORDER BY seq LIMIT ?", sql::Raw{stored_columns}, condition,
            count};
  };
  if (position_.phase != Phase::steady) return in_order(position_.remaining_in_phase());
  sql::Statement is_new("seq > ?", position_.high);
  sql::Statement is_late("true");
  if (!ceiling_.empty()) {
    is_late = position_.seen_in(ceiling_);
    is_new.add(" AND ?", is_late);
  }
  return {"(SELECT * FROM (?) AS late ORDER BY seq LIMIT ?) UNION ALL (?) LIMIT ?",
          position_.late_rows(stored_columns, gaps_.ranges(), is_late), count, in_order(is_new), count};
}

PgResult CursorReader::ask(const sql::Statement& statement) {
  PgResult result = connection_.run_prepared(statement);
  const PGresult* rows = result.get();
  if (PQntuples(rows) == 0 || PQgetisnull(rows, 0, place_of(rows, "seq")) == 0) {
    sql::refuse_answer("rows or columns missing or out of order");
  }
  // Behind a pooler, the server can change while the connection stays up.
  if (field(result, "topic") != server_) throw Error("the database was restarted or replaced");
  Snapshot::from_server(field(result, "id"));
  return result;
}

// While rows are small, each is limited to its share of the byte limit, and a read that meets a larger one is
// made again with a running total of sizes. That total doubles the server's work on small rows.
PgResult CursorReader::fetch(BatchLimits limits) {
  const auto share =
      std::min<std::int64_t>(static_cast<std::int64_t>(limits.bytes / limits.events), max_event_bytes_);
  const auto has_large_row = [&](const PgResult& result) {
    const int size = place_of(result.get(), "size");
    for (int row = 1; row < PQntuples(result.get()); ++row) {
      if (integer_from(field(result.get(), row, size)) > share) return true;
    }
    return false;
  };
  if (totalled_reads_left_ == 0) {
    auto result = ask(select_small(candidates(limits.events), share));
    if (!has_large_row(result)) return result;
  }
  auto result = ask(select_any(candidates(limits.events), limits.bytes, max_event_bytes_));
  if (has_large_row(result)) {
    totalled_reads_left_ = totalled_reads_after_large_row;
  } else if (PQntuples(result.get()) > 1 && totalled_reads_left_ > 0) {
    --totalled_reads_left_;
  }
  return result;
}

// Returns null if the read must be made again, because it did not look for replicated rows and there may be
// some.
PgResult CursorReader::fetch_with_replicated_rows(BatchLimits limits) {
  const bool has_late_rows = position_.phase == Phase::steady;
  if (position_.by_arrival && has_late_rows && gaps_.survey_more(connection_, position_)) return nullptr;
  PgResult result = fetch(limits);
  if (!nullable(result.get(), 0, place_of(result.get(), "key"))) return result;
  expects_arrivals_until_ = Clock::now() + arrivals_after_copy;
  return std::exchange(position_.by_arrival, true) ? std::move(result) : nullptr;
}

Batch CursorReader::empty_batch() const {
  Batch batch;
  batch.more = true;
  batch.position_after = [text = position_.text()](const Batch& /*read*/, std::size_t /*done*/) {
    return text;
  };
  return batch;
}

Batch CursorReader::read(BatchLimits limits) {
  const std::shared_ptr<const PGresult> result = fetch_with_replicated_rows(limits);
  if (!result) return empty_batch();
  const PGresult* rows = result.get();
  const auto at = managed::EventPlaces::find([&](const char* column) { return place_of(rows, column); });

  Batch batch;
  batch.storage = result;
  batch.bytes = PQresultMemorySize(rows);
  batch.events.resize(PQntuples(rows) - 1);
  std::size_t total_size = 0;
  for (int row = 1; row < PQntuples(rows); ++row) {
    const std::int64_t bytes = integer_from(field(rows, row, at.size));
    total_size += bytes;
    batch.events[row - 1].record = {.id = field(rows, row, at.id),
                                    .topic = field(rows, row, at.topic),
                                    .key = nullable(rows, row, at.key),
                                    .payload = nullable(rows, row, at.payload),
                                    .type = field(rows, row, at.type),
                                    .content_type = field(rows, row, at.content_type),
                                    .headers = field(rows, row, at.headers),
                                    .created_at = time_from(integer_from(field(rows, row, at.created))),
                                    .seq = integer_from(field(rows, row, at.seq)),
                                    .oversize = bytes > max_event_bytes_ ? bytes : 0};
  }
  // The statement relies on the server running a UNION ALL in the order written.
  if (!std::ranges::is_sorted(batch.events, {}, [](const Event& event) { return event.record.seq; })) {
    sql::refuse_answer("rows out of order");
  }

  const Progress progress{position_, ceiling_.empty() ? std::string(field(rows, 0, at.id)) : ceiling_,
                          batch.events.size() >= limits.events || total_size >= limits.bytes};
  position_ = progress.after(batch, batch.events.size());
  const bool caught_up_on_late_rows =
      progress.from.phase == Phase::steady && position_.phase == Phase::steady;
  batch.more = progress.cut || !caught_up_on_late_rows;
  batch.covers_start = caught_up_on_late_rows && (!progress.cut || position_.high >= last_seq_at_start_);
  batch.position_after = [progress](const Batch& read, std::size_t done) {
    return progress.after(read, done).text();
  };
  if (!batch.more && Clock::now() >= expects_arrivals_until_) position_.by_arrival = false;
  events_just_read_ = batch.events.size();
  if (batch.more) bell_.silence();
  return batch;
}

}  // namespace outferry::postgres
