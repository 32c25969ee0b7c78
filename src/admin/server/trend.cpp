#include "admin/server/trend.hpp"

#include <algorithm>

namespace outferry::admin {
namespace {

constexpr std::size_t max_points = 900;
constexpr auto outlook_span = std::chrono::seconds(10);

// The rate is never negative, though a restored database can count backwards.
double rate_between(const Trend::Point& from, const Trend::Point& to) {
  return static_cast<double>(std::max<std::int64_t>(to.published - from.published, 0)) /
         std::chrono::duration<double>(to.at - from.at).count();
}

}  // namespace

void Trend::add(Instant at, Timestamp time, const operations::PipelineStatus& status) {
  // Held events count as backlog, since an outage turns pending events into held ones. They do not count once
  // some event is dead, as they may be waiting behind it.
  const std::int64_t held = status.dead == 0 ? status.held : 0;
  Point point{at, time, status.published, status.pending.events + status.retrying + held,
              std::max(status.oldest_pending, status.oldest_retrying)};
  if (!points_.empty()) point.rate = rate_between(points_.back(), point);
  points_.push_back(point);
  if (points_.size() > max_points) points_.pop_front();
}

Trend::Outlook Trend::outlook() const {
  Outlook outlook;
  if (points_.empty()) return outlook;
  const Point& last = points_.back();
  if (last.backlog == 0) outlook.drain_seconds = 0;
  if (points_.size() < 2) return outlook;

  const auto first =
      std::min(std::ranges::lower_bound(points_, last.at - outlook_span, {}, &Point::at), points_.end() - 2);
  outlook.rate = rate_between(*first, last);
  // The time to drain comes from the backlog's own slope, so that new events count against it. A burst starts
  // the slope anew.
  const Point& peak =
      *std::ranges::max_element(points_.rbegin(), std::make_reverse_iterator(first), {}, &Point::backlog);
  if (peak.backlog > last.backlog && outlook.rate > 0) {
    outlook.drain_seconds = std::chrono::duration<double>(last.at - peak.at).count() *
                            static_cast<double>(last.backlog) /
                            static_cast<double>(peak.backlog - last.backlog);
  }
  return outlook;
}

std::vector<Trend::Point> Trend::after(Timestamp time) const {
  std::vector<Point> points;
  std::ranges::copy_if(points_, std::back_inserter(points),
                       [&](const Point& point) { return point.time > time; });
  return points;
}

}  // namespace outferry::admin
