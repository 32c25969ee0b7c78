#include "databases/sqlite/cursor.hpp"

#include <algorithm>
#include <utility>

#include "core/overlong.hpp"
#include "databases/sqlite/connection.hpp"
#include "databases/sqlite/event_table.hpp"
#include "databases/sqlite/schedule_table.hpp"
#include "sources/managed/bookmark.hpp"
#include "sources/managed/event_places.hpp"
#include "sources/managed/managed_table.hpp"

namespace outferry::sqlite {
namespace {

using namespace std::chrono_literals;

// A table that was rebuilt without AUTOINCREMENT has no sequence, and continues from its highest row.
constexpr managed::Bookmark::Counter counter{
    "seq", R"(
    SELECT max(coalesce((SELECT max(seq) FROM sqlite_sequence WHERE name = '{events}'), 0),
               coalesce((SELECT max(seq) FROM {events}), 0)))",
    "CASE WHEN outferry_size('outferry_events', 'id', seq) > 1024 THEN '' ELSE id END"};

std::int64_t last_seq(sql::Connection& connection) {
  return connection.select_number("SELECT max(seq) FROM {events}");
}

managed::EventPlaces places_in(sqlite3_stmt* row) {
  return managed::EventPlaces::find([&](const char* wanted) {
    for (int column = 0; column < sqlite3_column_count(row); ++column) {
      if (sqlite3_stricmp(sqlite3_column_name(row, column), wanted) == 0) return column;
    }
    sql::refuse_answer("a column missing");
  });
}

class CursorReader final : public Reader {
 public:
  CursorReader(const std::string& path, const ReaderStart& start)
      : connection_(path, start.connect),
        cancel_(*start.connect.cancel),
        max_event_bytes_(start.max_event_bytes),
        bookmark_(connection_, counter, start.server, managed::counter_position(start.position)),
        last_at_start_(last_seq(connection_)) {
    connection_.set_value_limit(max_value_bytes());
  }

  Batch read(BatchLimits limits) override {
    Batch batch;
    // length() does not read a blob, so an oversize one never reaches memory. The value limit stops the rest.
    const sql::Statement select(
        R"(
        SELECT seq, id, topic, key, type, content_type, ? AS created_at, length(payload) AS size,
               CASE WHEN length(payload) <= ? THEN payload END AS payload, headers
        FROM {events} WHERE seq > ? ORDER BY seq)",
        sql::Raw{created_us}, max_event_bytes_, bookmark_.number());
    try {
      managed::EventPlaces places{};
      connection_.for_each(select, [&](sqlite3_stmt* row) {
        if (batch.events.empty()) places = places_in(row);
        batch.events.push_back({read_record(row, places, batch)});
        batch.more = batch.events.size() >= limits.events || batch.bytes >= limits.bytes;
        return !batch.more;
      });
    } catch (const ValueTooLarge&) {
      // The row after the last one read has a value over the limit, and gets a batch of its own.
      if (batch.events.empty()) batch.events.push_back({read_oversize_record(batch)});
      batch.more = true;
    }
    const std::int64_t last = batch.events.empty() ? bookmark_.number() : batch.events.back().record.seq;
    bookmark_.move_to(last);
    batch.covers_start = !batch.more || last >= last_at_start_;
    batch.position_after = [last](const Batch& read, std::size_t done) {
      return std::to_string(done == 0 ? last : read.events[done - 1].record.seq);
    };
    return batch;
  }

  // Waiting polls, because other processes' commits raise no signal. A poll costs microseconds.
  void wait() override {
    const Instant deadline = Clock::now() + 1s;
    for (Duration pause = 1ms; Clock::now() < deadline; pause = std::min<Duration>(pause * 2, 20ms)) {
      if (cancel_.wait_until(Clock::now() + pause) || last_seq(connection_) > bookmark_.number()) return;
      bookmark_.confirm();
    }
  }

  void rest() override { bookmark_.confirm(); }

 private:
  // The value limit is at least 1 MB, because it applies to the schema's own text too.
  std::int64_t max_value_bytes() const { return std::max<std::int64_t>(max_event_bytes_, 1 << 20); }

  // The next row, without the values that are over the limit.
  Record read_oversize_record(Batch& batch) {
    const auto seq =
        connection_.select_number({"SELECT min(seq) FROM {events} WHERE seq > ?", bookmark_.number()});
    const auto bytes_of = [&](const char* column) {
      return connection_.select_number(
          {"SELECT ? FROM {events} WHERE seq = ?", connection_.size_of("events", column), seq});
    };
    std::int64_t bytes = bytes_of("payload") + bytes_of("headers") + bytes_of("created_at");
    bool has_stand_in = false;
    sql::Statement names;
    for (const char* column : {"id", "topic", "key", "type", "content_type"}) {
      const std::int64_t own = bytes_of(column);
      const bool fits = own <= overlong::max_name_bytes(max_event_bytes_);
      names.add("? AS ?, ", fits ? sql::Statement(column) : sql::Statement("?", overlong::stand_in),
                sql::Raw{column});
      bytes += own;
      has_stand_in |= !fits;
    }
    const sql::Raw created{bytes_of("created_at") <= max_value_bytes() ? created_us : "0"};
    std::optional<Record> record;
    connection_.for_each({R"(
        SELECT seq, ? ? AS created_at, 0 AS size, NULL AS payload, NULL AS headers FROM {events} WHERE seq = ?)",
                          names, created, seq},
                         [&](sqlite3_stmt* row) {
                           record = read_record(row, places_in(row), batch);
                           return false;
                         });
    if (!record || bytes <= max_event_bytes_) throw Error("an event changed while it was being read");
    record->oversize = has_stand_in ? overlong::size : bytes;
    return *record;
  }

  Record read_record(sqlite3_stmt* row, const managed::EventPlaces& at, Batch& batch) const {
    const auto text = [&](int column) { return column_bytes(row, column).value_or(""); };
    Record record{.id = text(at.id),
                  .topic = text(at.topic),
                  .key = column_bytes(row, at.key),
                  .payload = column_bytes(row, at.payload),
                  .type = text(at.type),
                  .content_type = text(at.content_type),
                  .headers = text(at.headers),
                  .created_at = Timestamp(Duration(sqlite3_column_int64(row, at.created))),
                  .seq = sqlite3_column_int64(row, at.seq)};
    const auto unread = record.payload ? 0 : sqlite3_column_int64(row, at.size);
    if (const auto size = static_cast<std::int64_t>(record.bytes()) + unread; size > max_event_bytes_) {
      record.oversize = size;
      record.payload.reset();
      record.headers = {};
    }
    for (auto* field : {&record.id, &record.topic, &record.type, &record.content_type, &record.headers}) {
      *field = batch.keep(*field);
    }
    for (auto* field : {&record.key, &record.payload}) {
      if (*field) *field = batch.keep(**field);
    }
    return record;
  }

  Connection connection_;
  const Wakeup& cancel_;
  std::int64_t max_event_bytes_;
  managed::Bookmark bookmark_;
  std::int64_t last_at_start_;
};

class CursorSource final : public managed::PollingSource {
 public:
  CursorSource(sql::Connection& connection, std::string path)
      : PollingSource(connection, event_table, schedule_table()), path_(std::move(path)) {}

  std::vector<std::string> check(const std::string& /*pipeline*/) override { return {}; }

  std::optional<std::string> head_position() override { return std::to_string(last_seq(connection())); }

  std::string resume_position(const ShardId& /*shard*/, std::string stored) override {
    return managed::resume_counter(stored, connection().select_number(counter.issued));
  }

  Backlog backlog(const ShardId& /*shard*/, const std::string& position) override {
    const auto done = managed::counter_position(position);
    const auto first =
        connection().run({"SELECT seq, ? AS created FROM {events} WHERE seq > ? ORDER BY seq LIMIT 1",
                          sql::Raw{created_us}, done});
    if (first.rows.empty()) return {};
    Backlog pending{.oldest = first.rows[0]["created"].maybe_time()};
    pending.events =
        connection().select_number({"SELECT count(*) FROM (SELECT 1 FROM {events} WHERE seq > ? LIMIT ?)",
                                    done, Backlog::exact_up_to + 1});
    pending.is_estimate = pending.events > Backlog::exact_up_to;
    if (pending.is_estimate) pending.events = last_seq(connection()) - first.rows[0]["seq"].number + 1;
    return pending;
  }

  // A counter that has gone back needs a term too, before new events take numbers that count as done.
  bool has_backlog(const ShardId& /*shard*/, const std::string& position) override {
    const auto done = managed::counter_position(position);
    return last_seq(connection()) > done || connection().select_number(counter.issued) < done;
  }

  std::unique_ptr<Reader> open_reader(const ReaderStart& start) override {
    return std::make_unique<CursorReader>(path_, start);
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Source> open_cursor_source(sql::Connection& connection, std::string path) {
  return std::make_unique<CursorSource>(connection, std::move(path));
}

}  // namespace outferry::sqlite
