// The output to a pipe, socket, terminal or device. A write waits until there is room, and is no longer than
// a pipe is then sure to take. Standard output cannot be made non-blocking, since other programs share that
// flag.
#include <poll.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <map>
#include <mutex>
#include <utility>

#include "sinks/jsonl/output.hpp"

namespace outferry::jsonl {
namespace {

// Keeps the pipelines that share a stream out of each other's long lines.
struct Turn {
  std::atomic<bool> taken = false;
  bool in_mid_line = false;  // guarded by `taken`
};

Turn& turn_of(const struct stat& stream) {
  static std::mutex mutex;
  static std::map<std::pair<dev_t, ino_t>, Turn> turns;
  const std::lock_guard lock(mutex);
  return turns[{stream.st_dev, stream.st_ino}];
}

class StreamOutput final : public Output {
 public:
  StreamOutput(Descriptor stream, const struct stat& status)
      : stream_(std::move(stream)),
        turn_(turn_of(status)),
        can_block_(!S_ISCHR(status.st_mode) || isatty(stream_.get()) == 1) {}

  ~StreamOutput() override {
    if (has_turn_) turn_.taken = false;
  }

  std::size_t write(std::string_view lines, const Wakeup& wakeup, Instant deadline) override {
    while (take_turn(wakeup, deadline)) {
      const bool has_room = !can_block_ || wakeup.wait_with(stream_.get(), POLLOUT, deadline).events != 0;
      std::size_t taken = 0;
      if (has_room && follows_torn_line_) {
        follows_torn_line_ = put("\n") == 0;
      } else if (has_room) {
        taken = put(next_piece(lines));
      }
      if (!turn_.in_mid_line) turn_.taken = has_turn_ = false;
      if (taken > 0 || !has_room || Clock::now() >= deadline) return taken;
    }
    return 0;
  }

 private:
  bool take_turn(const Wakeup& wakeup, Instant deadline) {
    using namespace std::chrono_literals;
    if (has_turn_) return true;
    while (turn_.taken.exchange(true)) {
      if (Clock::now() >= deadline || wakeup.wait_until(Clock::now() + 1ms)) return false;
    }
    follows_torn_line_ = turn_.in_mid_line;
    return has_turn_ = true;
  }

  // The next bytes to write: whole lines where they fit, so that a crash or another process cannot tear them.
  std::string_view next_piece(std::string_view lines) const {
    if (!can_block_) return lines;
    const auto piece = lines.substr(0, PIPE_BUF);
    const auto newline = piece.rfind('\n');
    return newline == std::string_view::npos ? piece : piece.substr(0, newline + 1);
  }

  std::size_t put(std::string_view bytes) {
    const auto written = ::write(stream_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) throw_errno("write");
    if (written <= 0) return 0;
    turn_.in_mid_line = bytes[written - 1] != '\n';
    return written;
  }

  Descriptor stream_;
  Turn& turn_;
  bool can_block_;
  bool has_turn_ = false;
  bool follows_torn_line_ = false;
};

}  // namespace

std::unique_ptr<Output> make_stream_output(Descriptor stream, const struct stat& status) {
  return std::make_unique<StreamOutput>(std::move(stream), status);
}

}  // namespace outferry::jsonl
