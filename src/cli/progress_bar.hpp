#pragma once

#include <cstdint>

#include "core/time.hpp"

namespace outferry::cli {

// One line on stderr that is redrawn in place, and erased at the end. Draws nothing unless on a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::int64_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  static bool is_visible();
  void set_total(std::int64_t total) { total_ = total; }
  void show(std::int64_t done) const;

 private:
  std::int64_t total_;
  Instant started_;
};

}  // namespace outferry::cli
