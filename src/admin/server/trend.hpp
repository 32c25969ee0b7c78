#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "operations/status.hpp"

namespace outferry::admin {

// A pipeline's recent samples, and what follows from them.
class Trend {
 public:
  struct Point {
    Instant at;
    Timestamp time;
    std::int64_t published;
    std::int64_t backlog;  // events that will be sent with no help from an operator
    Duration oldest;
    double rate = 0;  // deliveries a second since the point before
  };

  struct Outlook {
    double rate = 0;
    std::optional<double> drain_seconds;  // empty while the backlog is not shrinking
  };

  void add(Instant at, Timestamp time, const operations::PipelineStatus& status);
  Outlook outlook() const;
  std::vector<Point> after(Timestamp time) const;

 private:
  std::deque<Point> points_;
};

}  // namespace outferry::admin
