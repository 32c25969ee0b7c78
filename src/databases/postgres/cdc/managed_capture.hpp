#pragma once

#include <array>
#include <optional>

#include "databases/postgres/cdc/capture.hpp"
#include "databases/postgres/common/log_only.hpp"
#include "databases/postgres/polling/cursor_reader.hpp"

namespace outferry::postgres::cdc {

// The event in a message from outferry.emit(). A malformed one keeps its bytes and has no topic.
Record emitted_record(const LogicalMessage& message, Timestamp committed_at, Batch& owner);

// Captures the managed table, outferry.events. In its positions, `polling` is a snapshot cursor, and
// `handover` is the snapshot at which the slot starts.
class ManagedCapture final : public Capture {
 public:
  // A row's fields, in the order in which outferry.emit() writes them.
  static constexpr std::array<std::string_view, 9> columns{
      "created_at", "id", "topic", "key", "type", "content_type", "headers", "payload", "seq"};

  ManagedCapture(const Address& address, sql::Connection& connection)
      : address_(address), connection_(connection) {}

  std::string table() const override { return "outferry.events"; }
  bool is_managed() const override { return true; }
  void check() override;

  std::int64_t count_log_only() override { return postgres::count_log_only(connection_); }
  std::string find_missing(const LogPosition& position) override;
  Sample sample() override;

  void begin_handover(Connection& at_slot, const std::string& pipeline, LogPosition& position) override;
  Batch read_handover(const ReaderStart& start, BatchLimits limits, LogPosition& position) override;

  void bind(const Relation& relation) override;
  Record record_of(std::span<const Value> row, Timestamp committed_at, Batch& owner) override;

 private:
  bool sees_all_of(const std::string& snapshot);

  const Address& address_;
  sql::Connection& connection_;
  std::optional<CursorReader> cursor_;
  std::optional<std::int64_t> settled_;
  std::array<std::size_t, columns.size()> places_{};
};

}  // namespace outferry::postgres::cdc
