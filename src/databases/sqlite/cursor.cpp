#include "databases/sqlite/cursor.hpp"

#include <algorithm>
#include <utility>

#include "core/overlong.hpp"
#include "databases/sql/bookmark.hpp"
#include "databases/sql/polling.hpp"
#include "databases/sqlite/connection.hpp"
#include "databases/sqlite/event_table.hpp"
#include "databases/sqlite/value_limit.hpp"

namespace outferry::sqlite {
namespace {

using namespace std::chrono_literals;

// A table that was rebuilt without AUTOINCREMENT has no sequence, and continues from its highest row.
constexpr sql::Bookmark::Counter counter{"seq", R"(
    SELECT max(coalesce((SELECT max(seq) FROM sqlite_sequence WHERE name = '{events}'), 0),
               coalesce((SELECT max(seq) FROM {events}), 0)))",
                                         "CASE WHEN event_bytes('id', seq) <= 1024 THEN id ELSE '' END"};

std::int64_t last_seq(sql::Connection& connection) {
  return connection.run("SELECT max(seq) FROM {events}").value().number;
}

class CursorReader final : public Reader {
 public:
  CursorReader(const std::string& path, const ReaderStart& start)
      : connection_(path, start.connect),
        cancel_(*start.connect.cancel),
        max_event_bytes_(start.max_event_bytes),
        value_limit_(connection_, max_value_bytes()),
        bookmark_(connection_, counter, start.server, sql::counter_position(start.position)),
        last_at_start_(last_seq(connection_)) {}

  Batch read(BatchLimits limits) override {
    Batch batch;
    // length() does not read a blob, so an oversize one never reaches memory. The value limit stops the rest.
    const sql::Statement select(
        "SELECT seq, id, topic, key, type, content_type, ?, length(payload), "
        "CASE WHEN length(payload) <= ? THEN payload END, headers FROM {events} WHERE seq > ? ORDER BY seq",
        sql::Raw{created_us}, max_event_bytes_, bookmark_.number());
    try {
      connection_.for_each(select, [&](sqlite3_stmt* row) {
        batch.events.push_back({read_record(row, batch)});
        batch.more = batch.events.size() >= limits.events || batch.bytes >= limits.bytes;
        return !batch.more;
      });
    } catch (const Error&) {
      if (!value_limit_.was_exceeded()) throw;
      // The row after the last one read has the value, and it gets a batch of its own.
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

  // Other processes' commits raise no signal, but looking costs microseconds.
  void wait() override {
    const Instant deadline = Clock::now() + 1s;
    for (Duration pause = 1ms; Clock::now() < deadline; pause = std::min<Duration>(pause * 2, 20ms)) {
      if (cancel_.wait_until(Clock::now() + pause) || last_seq(connection_) > bookmark_.number()) return;
      bookmark_.confirm();
    }
  }

  void rest() override { bookmark_.confirm(); }

 private:
  // The limit applies to the schema's own text too, so it cannot be small.
  std::int64_t max_value_bytes() const { return std::max<std::int64_t>(max_event_bytes_, 1 << 20); }

  // The next row, without the values that are over the limit.
  Record read_oversize_record(Batch& batch) {
    const auto seq =
        connection_.run({"SELECT min(seq) FROM {events} WHERE seq > ?", bookmark_.number()}).value().number;
    const auto bytes_of = [&](const char* column) {
      return connection_.run({"SELECT event_bytes(?, ?)", column, seq}).value().number;
    };
    std::int64_t bytes = bytes_of("payload") + bytes_of("headers") + bytes_of("created_at");
    bool has_stand_in = false;
    sql::Statement names;
    for (const char* column : {"id", "topic", "key", "type", "content_type"}) {
      const std::int64_t own = bytes_of(column);
      const bool fits = own <= overlong::max_name_bytes(max_event_bytes_);
      names.add("?, ", fits ? sql::Statement(column) : sql::Statement("?", overlong::stand_in));
      bytes += own;
      has_stand_in |= !fits;
    }
    const sql::Raw created{bytes_of("created_at") <= max_value_bytes() ? created_us : "0"};
    std::optional<Record> record;
    connection_.for_each({"SELECT seq, ? ?, 0, NULL, NULL FROM {events} WHERE seq = ?", names, created, seq},
                         [&](sqlite3_stmt* row) {
                           record = read_record(row, batch);
                           return false;
                         });
    if (!record || bytes <= max_event_bytes_) throw Error("an event changed while it was being read");
    record->oversize = has_stand_in ? overlong::size : bytes;
    return *record;
  }

  Record read_record(sqlite3_stmt* row, Batch& batch) const {
    const auto text = [&](int column) { return column_bytes(row, column).value_or(""); };
    Record record{.id = text(1),
                  .topic = text(2),
                  .key = column_bytes(row, 3),
                  .payload = column_bytes(row, 8),
                  .type = text(4),
                  .content_type = text(5),
                  .headers = text(9),
                  .created_at = Timestamp(Duration(sqlite3_column_int64(row, 6))),
                  .seq = sqlite3_column_int64(row, 0)};
    const auto unread = record.payload ? 0 : sqlite3_column_int64(row, 7);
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
  ValueLimit value_limit_;
  sql::Bookmark bookmark_;
  std::int64_t last_at_start_;
};

class CursorSource final : public Source {
 public:
  explicit CursorSource(std::string path) : path_(std::move(path)) {}

  std::string present(sql::Connection& connection) const override {
    return std::to_string(last_seq(connection));
  }

  // A table that was made anew counts from 1 again, and the stored position would skip its rows.
  std::string adopt(sql::Connection& connection, const ShardId& /*shard*/,
                    std::string stored) const override {
    const auto issued = connection.run(counter.issued);
    return issued.value().number < sql::counter_position(stored) ? "" : stored;
  }

  Backlog backlog(sql::Connection& connection, const ShardId& /*shard*/,
                  const std::string& position) const override {
    const auto last = sql::counter_position(position);
    const auto first = connection.run(
        {"SELECT seq, ? FROM {events} WHERE seq > ? ORDER BY seq LIMIT 1", sql::Raw{created_us}, last});
    if (first.rows.empty()) return {};
    Backlog backlog{.oldest = first.rows[0][1].maybe_time()};
    const sql::Statement count("SELECT count(*) FROM (SELECT 1 FROM {events} WHERE seq > ? LIMIT ?)", last,
                               Backlog::exact_up_to + 1);
    backlog.events = connection.run(count).value().number;
    backlog.is_estimate = backlog.events > Backlog::exact_up_to;
    if (backlog.is_estimate) backlog.events = last_seq(connection) - first.value().number + 1;
    return backlog;
  }

  sql::Statement passed(const std::string& position) const override {
    return {"seq <= ?", sql::counter_position(position)};
  }

  bool can_be_sharded() const override { return true; }

  std::optional<std::string> earliest(const std::string& one, const std::string& other) const override {
    return sql::counter_position(one) < sql::counter_position(other) ? one : other;
  }

  std::unique_ptr<Reader> open(const ReaderStart& start) const override {
    return std::make_unique<CursorReader>(path_, start);
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Source> make_cursor_source(std::string path) {
  return std::make_unique<CursorSource>(std::move(path));
}

}  // namespace outferry::sqlite
