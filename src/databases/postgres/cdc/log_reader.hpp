#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "databases/postgres/cdc/assembler.hpp"
#include "databases/postgres/cdc/slot_manager.hpp"

namespace outferry::postgres::cdc {

using MakeCapture = std::function<std::unique_ptr<Capture>(sql::Connection&)>;

// Reads the rows that are older than the slot, and then the slot. A second connection watches the catalog.
class LogReader final : public Reader {
 public:
  LogReader(const Address& address, ReaderStart start, const SlotSettings& settings,
            const MakeCapture& make_capture);

  Batch read(BatchLimits limits) override;
  void wait() override;
  void rest() override;
  void acknowledge(const std::string& position) override;

 private:
  Batch read_handover();
  void start_stream();
  Sample take_sample();
  bool receive();
  bool is_full() const;
  bool may_pass_on();
  void do_upkeep();
  Batch empty_batch() const;

  ReaderStart start_;
  Connection connection_;
  std::unique_ptr<Capture> capture_;
  SlotManager slot_manager_;
  Stream stream_;
  Decoder decoder_;
  LogPosition passed_on_;  // the position after the last batch
  Sample at_start_;
  std::optional<Assembler> assembler_;

  BatchLimits limits_{1, 1};
  std::size_t events_just_read_ = 0;
  bool has_covered_start_ = false;
  Duration pause_{0};  // while a batch is held back
  bool awaits_visibility_ = false;
  Instant sample_at_;
  Instant look_for_row_at_;
  Instant upkeep_at_;
  Instant warn_at_;

  std::mutex mutex_;
  LogPosition acknowledged_;
};

}  // namespace outferry::postgres::cdc
