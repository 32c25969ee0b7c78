#include "sinks/redis/failover_guard.hpp"

#include <span>
#include <utility>

namespace outferry::redis {

void FailoverGuard::filter(std::vector<Report>& reports, std::size_t from, Instant now) {
  if (held_.empty() && now <= trusted_until_) return;
  for (Report& report : std::span(reports).subspan(from)) held_.push_back({std::move(report), now});
  reports.erase(reports.begin() + static_cast<std::ptrdiff_t>(from), reports.end());
  for (; !held_.empty(); held_.pop_front()) {
    auto& [report, since] = held_.front();
    if (report.outcome == Outcome::delivered && since > trusted_until_) return;
    reports.push_back(std::move(report));
  }
}

void FailoverGuard::revoke(const std::string& cause, std::vector<Report>& reports) {
  for (auto& [report, since] : std::exchange(held_, {})) {
    if (report.outcome == Outcome::delivered) report = {report.ticket, Outcome::down, cause};
    reports.push_back(std::move(report));
  }
}

}  // namespace outferry::redis
