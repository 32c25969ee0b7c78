#pragma once

#include <cstdint>
#include <string>

#include "databases/postgres/polling/bell.hpp"
#include "databases/postgres/polling/cursor_position.hpp"
#include "databases/postgres/polling/seq_gaps.hpp"
#include "sources/source.hpp"

namespace outferry::postgres {

// Polls outferry.events. Each read is one statement, and so one snapshot: late rows, then new ones.
class CursorReader final : public Reader {
 public:
  CursorReader(const Address& address, const ReaderStart& start, std::optional<bool> use_bell);

  Batch read(BatchLimits limits) override;
  void wait() override { bell_.wait(events_just_read_); }
  void rest() override { bell_.silence(); }

  // Reads as if nothing had committed since this snapshot, all of whose transactions must be visible now.
  void stop_at(std::string snapshot) { ceiling_ = std::move(snapshot); }

 private:
  sql::Statement candidates(std::size_t count) const;
  PgResult ask(const sql::Statement& statement);
  PgResult fetch(BatchLimits limits);
  PgResult fetch_with_replicated_rows(BatchLimits limits);
  Batch empty_batch() const;

  Connection connection_;
  Bell bell_;
  std::string server_;
  std::int64_t max_event_bytes_;
  CursorPosition position_;
  SeqGaps gaps_;
  Instant expects_arrivals_until_;
  std::string ceiling_;
  std::int64_t last_seq_at_start_;
  std::size_t events_just_read_ = 0;
  int totalled_reads_left_ = 0;
};

}  // namespace outferry::postgres
