#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace outferry::cli {

// How far a `replay --to` has come, kept in a file.
struct Checkpoint {
  std::string command;  // a digest of what the replay sends, and where
  std::int64_t started_us = 0;
  std::int64_t last_seq = 0;
  std::int64_t after = 0;
  std::int64_t sent = 0;

  // Empty if there is no such file. Throws ConfigError if it is no checkpoint.
  static std::optional<Checkpoint> read(const std::string& path);
  // Replaces the file in one step.
  void write(const std::string& path) const;
};

}  // namespace outferry::cli
