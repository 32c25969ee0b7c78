#include "sinks/jsonl/sink.hpp"

#include <algorithm>
#include <deque>

#include "sinks/common/event_json.hpp"
#include "sinks/common/headers.hpp"
#include "sinks/jsonl/output.hpp"
#include "support/error.hpp"
#include "support/units.hpp"

namespace outferry::jsonl {
namespace {

// Lines are encoded this much at a time, which stays in the processor's cache.
constexpr std::size_t chunk_bytes = 256 << 10;
constexpr int max_rewrites = 3;

// Valid JSON has raw line breaks only between tokens, where a space means the same.
void append_line(std::string& out, const Message& message, JsonValidator& validator) {
  const auto start = out.size();
  append_event_json(out, message, validator);
  for (const char line_break : {'\n', '\r'}) {
    for (auto at = out.find(line_break, start); at != std::string::npos; at = out.find(line_break, at))
      out[at] = ' ';
  }
  out += '\n';
}

class JsonLinesSink final : public Sink {
 public:
  explicit JsonLinesSink(Settings settings) : settings_(std::move(settings)) {}

  void send(std::span<const Delivery> deliveries) override {
    if (queued_.empty() && encoded_.empty()) last_progress_ = Clock::now();
    queued_.insert(queued_.end(), deliveries.begin(), deliveries.end());
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    if (queued_.empty() && unwritten().empty()) {
      if (wakeup_.wait_until(deadline)) wakeup_.clear();
      return;
    }
    try {
      const bool is_finished = write_all(deadline, reports);
      commit(reports);
      if (!is_finished) handle_full_pipe(reports);
    } catch (const Error& error) {
      output_.reset();
      chunk_.resize(offset_);
      give_up(error.what(), reports);
    }
  }

  void wake() override { wakeup_.raise(); }

 private:
  struct Line {
    Delivery delivery;
    std::size_t end;  // in chunk_
  };

  std::string_view unwritten() const { return std::string_view(chunk_).substr(offset_); }

  // Writes the queued lines, and returns false if the output is full. Stops early if lines were written to a
  // file that is no longer at the path.
  bool write_all(Instant deadline, std::vector<Report>& reports) {
    while (!unwritten().empty() || encode_chunk(reports)) {
      // The file is checked after encoding, just before the write, because encoding takes far longer than
      // writing.
      if (!output_ || output_->is_stale()) {
        if (!written_.empty()) return true;
        output_ = open_output(settings_);
      }
      // Reports that are ready never wait for a slow reader.
      const auto until =
          written_.empty() ? std::min(deadline, last_progress_ + settings_.timeout) : Instant{};
      const auto taken = output_->write(unwritten(), wakeup_, until);
      if (taken == 0) return false;
      last_progress_ = Clock::now();
      offset_ += taken;
      for (; !encoded_.empty() && encoded_.front().end <= offset_; encoded_.pop_front()) {
        written_.push_back(encoded_.front().delivery);
      }
    }
    return true;
  }

  bool encode_chunk(std::vector<Report>& reports) {
    chunk_.clear();
    if (chunk_.capacity() > 4 * chunk_bytes) chunk_.shrink_to_fit();
    offset_ = 0;
    for (; !queued_.empty() && chunk_.size() < chunk_bytes; queued_.pop_front()) {
      const auto [ticket, message, continues_run] = queued_.front();
      if (auto defect = find_header_defect(*message, {})) {
        reports.push_back({ticket, Outcome::rejected, std::move(*defect)});
      } else {
        append_line(chunk_, *message, validator_);
        encoded_.push_back({queued_.front(), chunk_.size()});
      }
    }
    return !chunk_.empty();
  }

  void commit(std::vector<Report>& reports) {
    if (written_.empty()) return;
    if (!output_->commit()) return write_again();
    for (const auto& delivery : written_) reports.push_back({delivery.ticket, Outcome::delivered});
    written_.clear();
    rewrites_ = 0;
  }

  // Queues the uncommitted lines again, after the file was rotated during a batch. The rotated file may have
  // them too.
  void write_again() {
    if (++rewrites_ > max_rewrites) throw Error("the file is rotated or truncated during every write");
    for (const auto& line : encoded_) written_.push_back(line.delivery);
    queued_.insert(queued_.begin(), written_.begin(), written_.end());
    encoded_.clear();
    chunk_.resize(offset_);
    written_.clear();
  }

  void handle_full_pipe(std::vector<Report>& reports) {
    wakeup_.clear();
    if (Clock::now() < last_progress_ + settings_.timeout) return;
    // A line that was begun is still finished, when the reader comes back.
    const bool in_mid_line = offset_ > 0 && chunk_[offset_ - 1] != '\n';
    chunk_.resize(in_mid_line ? chunk_.find('\n', offset_) + 1 : offset_);
    give_up(fmt::format("its reader has taken nothing for {}", format_duration(settings_.timeout)), reports);
    last_progress_ = Clock::now();
  }

  void give_up(std::string_view cause, std::vector<Report>& reports) {
    const auto error = fmt::format("{}: {}", settings_.path.value_or("standard output"), cause);
    for (const auto& delivery : written_) reports.push_back({delivery.ticket, Outcome::down, error});
    for (const auto& line : encoded_) reports.push_back({line.delivery.ticket, Outcome::down, error});
    for (const auto& delivery : queued_) reports.push_back({delivery.ticket, Outcome::down, error});
    written_.clear();
    encoded_.clear();
    queued_.clear();
    rewrites_ = 0;
  }

  const Settings settings_;
  Wakeup wakeup_;
  JsonValidator validator_;
  std::unique_ptr<Output> output_;

  // A delivery moves through these three in turn.
  std::deque<Delivery> queued_;
  std::deque<Line> encoded_;
  std::vector<Delivery> written_;  // written and not yet committed
  int rewrites_ = 0;

  std::string chunk_;
  std::size_t offset_ = 0;
  Instant last_progress_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(Settings settings) {
  return std::make_unique<JsonLinesSink>(std::move(settings));
}

}  // namespace outferry::jsonl
