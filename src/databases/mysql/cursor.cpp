#include "databases/mysql/cursor.hpp"

#include <algorithm>
#include <utility>

#include "databases/mysql/event_table.hpp"
#include "databases/mysql/numbering.hpp"
#include "databases/mysql/schedule_table.hpp"
#include "databases/mysql/servers.hpp"
#include "sources/managed/bookmark.hpp"
#include "sources/managed/managed_table.hpp"
#include "sources/sql/polling.hpp"
#include "sql/odd_answer.hpp"
#include "support/error.hpp"

namespace outferry::mysql {
namespace {

constexpr managed::Bookmark::Counter counter{"commit_order", "SELECT last_commit_order FROM {outbox}"};
constexpr const char* by_order = "{events} FORCE INDEX (outferry_events_order)";
constexpr const char* event_bytes =
    R"(
    content_bytes + LENGTH(id) + LENGTH(topic) + COALESCE(LENGTH(`key`), 0) + COALESCE(LENGTH(type), 0)
      + COALESCE(LENGTH(content_type), 0))";

std::int64_t last_seq(sql::Connection& connection) {
  return connection.select_number("SELECT max(seq) FROM {events}");
}

class CursorReader final : public Reader {
 public:
  CursorReader(const Address& address, const ReaderStart& start)
      : connection_(connect(address, start.connect)),
        pace_(*start.connect.cancel),
        max_event_bytes_(start.max_event_bytes),
        bookmark_(*connection_, counter, start.server, managed::counter_position(start.position)),
        last_seq_at_start_(last_seq(*connection_)),
        uncommitted_([&address, options = start.connect] { return connect(address, options); }) {}

  Batch read(BatchLimits limits) override {
    if (last() >= numbered_.last_order) {
      numbered_ = number_committed_rows(*connection_, end_of_start_ ? INT64_MAX : last_seq_at_start_, last(),
                                        end_of_start_ ? &uncommitted_ : nullptr);
      if (!end_of_start_ && numbered_.is_complete) {
        end_of_start_ = numbered_.last_order;
        // The numbering was complete only up to last_seq_at_start_.
        numbered_.is_complete = false;
      }
    }
    Batch batch;
    std::vector<std::int64_t> orders;
    if (last() < numbered_.last_order) {
      const std::int64_t end = end_of_batch(limits);
      read_up_to(end, batch, orders);
      bookmark_.move_to(end);
      pace_.hurry();
    }
    bookmark_.confirm();
    batch.more = last() < numbered_.last_order || !numbered_.is_complete;
    batch.covers_start = end_of_start_ && last() >= *end_of_start_;
    batch.position_after = [last = last(), all = std::move(orders)](const Batch& /*read*/, std::size_t done) {
      return std::to_string(done == all.size() ? last : all[done - 1]);
    };
    return batch;
  }

  void wait() override { pace_.wait(); }
  void rest() override { bookmark_.confirm(); }

 private:
  std::int64_t last() const { return bookmark_.number(); }

  // The commit_order at which the next batch ends. Sizes are read first, so that only the payloads that fit
  // the limit are read.
  std::int64_t end_of_batch(BatchLimits limits) {
    const auto sizes = connection_->run({R"(
        SELECT commit_order, ? AS size FROM ?
        WHERE commit_order > ? AND commit_order <= ? ORDER BY commit_order LIMIT ?)",
                                         sql::Raw{event_bytes}, sql::Statement(by_order), last(),
                                         numbered_.last_order, limits.events});
    sql::require_ascending(sizes, "commit_order");
    std::size_t bytes = 0;
    for (const sql::Row row : sizes.rows) {
      bytes += std::min(row["size"].number, max_event_bytes_);
      if (bytes >= limits.bytes) return row["commit_order"].number;
    }
    return sizes.rows.size() < limits.events ? numbered_.last_order
                                             : sizes.rows.back()["commit_order"].number;
  }

  void read_up_to(std::int64_t end, Batch& batch, std::vector<std::int64_t>& orders) {
    const sql::Statement fits("? <= ?", sql::Raw{event_bytes}, max_event_bytes_);
    const auto found = connection_->run({R"(
        SELECT commit_order, seq, id, topic, `key`, type, content_type, ? AS created, IF(?, 0, ?) AS oversize,
               IF(?, headers, NULL) AS headers, IF(?, payload, NULL) AS payload
        FROM ? WHERE commit_order > ? AND commit_order <= ? ORDER BY commit_order)",
                                         sql::Raw{created_us}, fits, sql::Raw{event_bytes}, fits, fits,
                                         sql::Statement(by_order), last(), end});
    sql::require_ascending(found, "commit_order");
    batch.storage = found.storage;
    batch.events.reserve(found.rows.size());
    for (const sql::Row row : found.rows) {
      orders.push_back(row["commit_order"].number);
      const Record record{.id = row["id"].text,
                          .topic = row["topic"].text,
                          .key = row["key"].maybe_text(),
                          .payload = row["payload"].maybe_text(),
                          .type = row["type"].text,
                          .content_type = row["content_type"].text,
                          .headers = row["headers"].text,
                          .created_at = Timestamp(Duration(row["created"].number)),
                          .seq = row["seq"].number,
                          .oversize = row["oversize"].number};
      batch.bytes += record.bytes() + row.size_bytes();
      batch.events.push_back({record});
    }
  }

  std::unique_ptr<Connection> connection_;
  sql::PollingPace pace_;
  std::int64_t max_event_bytes_;
  managed::Bookmark bookmark_;
  std::int64_t last_seq_at_start_;
  UncommittedRows uncommitted_;
  Numbered numbered_{0, false};
  std::optional<std::int64_t> end_of_start_;
};

class CursorSource final : public managed::PollingSource {
 public:
  CursorSource(sql::Connection& connection, const Address& address)
      : PollingSource(connection, event_table, schedule_table()), address_(address) {}

  std::vector<std::string> check(const std::string& /*pipeline*/) override {
    connection().run("UPDATE {events} SET commit_order = commit_order WHERE FALSE");
    connection().run("UPDATE {outbox} SET last_commit_order = last_commit_order WHERE FALSE");
    return {};
  }

  std::optional<std::string> head_position() override {
    const std::int64_t up_to_seq = last_seq(connection());
    while (true) {
      const auto numbered = number_committed_rows(connection(), up_to_seq);
      if (numbered.is_complete) return std::to_string(numbered.last_order);
    }
  }

  std::string resume_position(const ShardId& /*shard*/, std::string stored) override {
    return managed::resume_counter(stored, connection().select_number(counter.issued));
  }

  Backlog backlog(const ShardId& /*shard*/, const std::string& position) override {
    const auto found = connection().run({R"(
        SELECT count(*) AS events, min(seq) AS first_seq
        FROM (SELECT seq FROM ? WHERE commit_order IS NULL OR commit_order > ? LIMIT ?) pending)",
                                         sql::Statement(by_order), managed::counter_position(position),
                                         Backlog::exact_up_to + 1});
    Backlog pending{.events = found.rows[0]["events"].number};
    if (pending.events == 0) return pending;
    const std::int64_t first_seq = found.rows[0]["first_seq"].number;
    const auto first =
        connection().run({"SELECT ? FROM {events} WHERE seq = ?", sql::Raw{created_us}, first_seq});
    if (!first.rows.empty()) pending.oldest = first.value().maybe_time();
    pending.is_estimate = pending.events > Backlog::exact_up_to;
    if (pending.is_estimate) pending.events = last_seq(connection()) - first_seq + 1;
    return pending;
  }

  // A counter that has gone back needs a term too, before new events take numbers that count as done.
  bool has_backlog(const ShardId& /*shard*/, const std::string& position) override {
    return connection().select_number(
               {"SELECT (?) <> ? OR EXISTS (SELECT 1 FROM ? WHERE commit_order IS NULL)",
                sql::Statement(counter.issued), managed::counter_position(position),
                sql::Statement(by_order)}) != 0;
  }

  std::unique_ptr<Reader> open_reader(const ReaderStart& start) override {
    return std::make_unique<CursorReader>(address_, start);
  }

 private:
  const Address& address_;
};

}  // namespace

std::unique_ptr<Source> open_cursor_source(sql::Connection& connection, const Address& address) {
  return std::make_unique<CursorSource>(connection, address);
}

}  // namespace outferry::mysql
