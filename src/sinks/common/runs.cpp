#include "sinks/common/runs.hpp"

namespace outferry {

Report left_out(const Delivery& follower) {
  return {follower.ticket, Outcome::unavailable, "not stored with its run, so it is sent again"};
}

Followers* OpenRuns::add(std::span<const Delivery> run) {
  if (run.size() == 1) return nullptr;
  return &(by_first_[run.front().ticket] = {{run.begin() + 1, run.end()}});
}

Followers* OpenRuns::find(Ticket first) {
  const auto run = by_first_.find(first);
  return run == by_first_.end() ? nullptr : &run->second;
}

void OpenRuns::report_followers(std::vector<Report>& reports, std::size_t from) {
  for (const auto end = reports.size(); from < end && !by_first_.empty(); ++from) {
    const auto run = by_first_.extract(reports[from].ticket);
    if (!run) continue;
    const auto& [followers, carried] = run.mapped();
    const std::size_t delivered = reports[from].outcome == Outcome::delivered ? carried : 0;
    for (const Delivery& follower : std::span(followers).first(delivered))
      reports.push_back({follower.ticket, Outcome::delivered});
    for (const Delivery& follower : std::span(followers).subspan(delivered))
      reports.push_back(left_out(follower));
  }
}

}  // namespace outferry
