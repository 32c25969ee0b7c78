#include "databases/mysql/cursor.hpp"

#include <algorithm>
#include <utility>

#include "databases/mysql/connection.hpp"
#include "databases/mysql/event_table.hpp"
#include "databases/mysql/numbering.hpp"
#include "databases/sql/bookmark.hpp"
#include "databases/sql/odd_answer.hpp"
#include "databases/sql/polling.hpp"
#include "support/error.hpp"

namespace outferry::mysql {
namespace {

constexpr sql::Bookmark::Counter counter{"commit_order", "SELECT last_commit_order FROM {outbox}"};
constexpr const char* by_order = "{events} FORCE INDEX (outferry_events_order)";
constexpr const char* event_bytes =
    "content_bytes + LENGTH(id) + LENGTH(topic) + COALESCE(LENGTH(`key`), 0) + COALESCE(LENGTH(type), 0) + "
    "COALESCE(LENGTH(content_type), 0)";

std::int64_t last_seq(sql::Connection& connection) {
  return connection.run("SELECT max(seq) FROM {events}").value().number;
}

class CursorReader final : public Reader {
 public:
  CursorReader(const Address& address, const ReaderStart& start)
      : connection_(connect(address, start.connect)),
        pace_(*start.connect.cancel),
        max_event_bytes_(start.max_event_bytes),
        bookmark_(*connection_, counter, start.server, sql::counter_position(start.position)),
        last_seq_at_start_(last_seq(*connection_)) {}

  Batch read(BatchLimits limits) override {
    if (last() >= numbered_.last_order) {
      numbered_ = number_committed_rows(*connection_, end_of_start_ ? INT64_MAX : last_seq_at_start_, last());
      if (!end_of_start_ && numbered_.is_complete) {
        end_of_start_ = numbered_.last_order;
        // It was complete only up to the start.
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

  // Sizes come first, so that only the payloads that fit the limit are read.
  std::int64_t end_of_batch(BatchLimits limits) {
    const auto sizes = connection_->run(
        {"SELECT commit_order, ? FROM ? WHERE commit_order > ? AND commit_order <= ? ORDER BY commit_order "
         "LIMIT ?",
         sql::Raw{event_bytes}, sql::Statement(by_order), last(), numbered_.last_order, limits.events});
    sql::require_ascending(sizes, 0);
    std::size_t bytes = 0;
    for (const sql::Row row : sizes.rows) {
      bytes += std::min(row[1].number, max_event_bytes_);
      if (bytes >= limits.bytes) return row[0].number;
    }
    return sizes.rows.size() < limits.events ? numbered_.last_order : sizes.rows.back()[0].number;
  }

  void read_up_to(std::int64_t end, Batch& batch, std::vector<std::int64_t>& orders) {
    const sql::Statement fits("? <= ?", sql::Raw{event_bytes}, max_event_bytes_);
    const auto found = connection_->run(
        {"SELECT commit_order, seq, id, topic, `key`, type, content_type, ?, IF(?, 0, ?), IF(?, headers, "
         "NULL), "
         "IF(?, payload, NULL) FROM ? WHERE commit_order > ? AND commit_order <= ? ORDER BY commit_order",
         sql::Raw{created_us}, fits, sql::Raw{event_bytes}, fits, fits, sql::Statement(by_order), last(),
         end});
    sql::require_ascending(found, 0);
    batch.storage = found.storage;
    batch.events.reserve(found.rows.size());
    for (const sql::Row row : found.rows) {
      orders.push_back(row[0].number);
      const Record record{.id = row[2].text,
                          .topic = row[3].text,
                          .key = row[4].maybe_text(),
                          .payload = row[10].maybe_text(),
                          .type = row[5].text,
                          .content_type = row[6].text,
                          .headers = row[9].text,
                          .created_at = Timestamp(Duration(row[7].number)),
                          .seq = row[1].number,
                          .oversize = row[8].number};
      batch.bytes += record.bytes() + row.size_bytes();
      batch.events.push_back({record});
    }
  }

  std::unique_ptr<Connection> connection_;
  sql::PollingPace pace_;
  std::int64_t max_event_bytes_;
  sql::Bookmark bookmark_;
  std::int64_t last_seq_at_start_;
  Numbered numbered_{0, false};
  std::optional<std::int64_t> end_of_start_;
};

class CursorSource final : public Source {
 public:
  explicit CursorSource(const Address& address) : address_(address) {}

  std::vector<std::string> check(sql::Connection& connection) const override {
    connection.run("UPDATE {events} SET commit_order = commit_order WHERE FALSE");
    connection.run("UPDATE {outbox} SET last_commit_order = last_commit_order WHERE FALSE");
    return {};
  }

  std::string present(sql::Connection& connection) const override {
    const std::int64_t up_to_seq = last_seq(connection);
    while (true) {
      const auto numbered = number_committed_rows(connection, up_to_seq);
      if (numbered.is_complete) return std::to_string(numbered.last_order);
    }
  }

  // A counter that was made anew starts from 1 again, and the stored position would skip its rows.
  std::string adopt(sql::Connection& connection, const ShardId& /*shard*/,
                    std::string stored) const override {
    const auto issued = connection.run(counter.issued);
    return issued.value().number < sql::counter_position(stored) ? "" : stored;
  }

  Backlog backlog(sql::Connection& connection, const ShardId& /*shard*/,
                  const std::string& position) const override {
    const sql::Statement pending("FROM ? WHERE commit_order IS NULL OR commit_order > ?",
                                 sql::Statement(by_order), sql::counter_position(position));
    const auto found = connection.run(
        {"SELECT count(*), min(seq) FROM (SELECT seq ? LIMIT ?) pending", pending, Backlog::exact_up_to + 1});
    Backlog backlog{.events = found.value().number};
    if (backlog.events == 0) return backlog;
    const std::int64_t first_seq = found.rows[0][1].number;
    const auto first =
        connection.run({"SELECT ? FROM {events} WHERE seq = ?", sql::Raw{created_us}, first_seq});
    if (!first.rows.empty()) backlog.oldest = first.value().maybe_time();
    backlog.is_estimate = backlog.events > Backlog::exact_up_to;
    if (backlog.is_estimate) backlog.events = last_seq(connection) - first_seq + 1;
    return backlog;
  }

  sql::Statement passed(const std::string& position) const override {
    return {"COALESCE(commit_order <= ?, FALSE)", sql::counter_position(position)};
  }

  bool can_be_sharded() const override { return true; }

  std::optional<std::string> earliest(const std::string& one, const std::string& other) const override {
    return sql::counter_position(one) < sql::counter_position(other) ? one : other;
  }

  std::unique_ptr<Reader> open(const ReaderStart& start) const override {
    return std::make_unique<CursorReader>(address_, start);
  }

  sql::Statement select_content(const Record& record) const override {
    return {"SELECT payload, headers FROM {events} WHERE seq = ? AND id = ?", record.seq, record.id};
  }

 private:
  const Address& address_;
};

}  // namespace

std::unique_ptr<Source> make_cursor_source(const Address& address) {
  return std::make_unique<CursorSource>(address);
}

}  // namespace outferry::mysql
