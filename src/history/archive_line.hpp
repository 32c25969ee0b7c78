#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/event.hpp"

// One event as a line of an archive. Every field comes back byte for byte.
namespace outferry::history {

// Part of an event's payload or headers.
struct Piece {
  std::string_view field;  // "payload" or "headers"
  std::int64_t offset;
  std::int64_t size;
};
// Reads a piece of an oversize record. It is shorter than asked at the value's end, and empty for a null.
using ReadPiece = std::function<std::optional<std::string>(const Record&, const Piece&)>;

// Gives `write` the record's line. The line of an oversize record comes in many parts, so that it is never
// in memory whole.
void write_archive_line(const Record& record, const ReadPiece& read_piece,
                        const std::function<void(std::string_view)>& write);

// Puts a line together from pieces, in bounded memory. The line of an event that is over the limit loses its
// payload or headers, and then parses as an oversize record.
class ArchiveLineAssembler {
 public:
  explicit ArchiveLineAssembler(std::int64_t max_event_bytes) : max_event_bytes_(max_event_bytes) {}

  // Throws Error as soon as the pieces cannot be those of an event.
  void append(std::string_view piece);
  bool is_empty() const { return line_.empty(); }
  std::string finish() &&;

 private:
  void begin_string();
  void add_to_string(char c);
  std::int64_t event_bytes() const { return quarter_bytes_ / 4; }

  std::int64_t max_event_bytes_;
  std::string line_;
  std::size_t bytes_outside_strings_ = 0;
  std::int64_t quarter_bytes_ = 0;  // of all strings once decoded; a base64 digit stands for three quarters
  bool has_dropped_ = false;

  struct OpenString {
    std::size_t start;
    bool is_content;  // the payload or the headers
    bool is_base64;
    bool is_dropped = false;
    bool is_escaped = false;
    int hex_digits_left = 0;
  };
  std::optional<OpenString> string_;
};

class ArchiveLineParser {
 public:
  ArchiveLineParser();
  ~ArchiveLineParser();

  // The record's views last until the next call. Throws Error for a line that it cannot understand.
  Record parse(std::string_view line);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace outferry::history
