#include "sources/table/scan_floor.hpp"

namespace outferry::table {
namespace {

constexpr auto writers_interval = std::chrono::milliseconds(100);
constexpr int rest_per_sweep = 19;

}  // namespace

void ScanFloor::saw(std::int64_t number) {
  if (!candidate_ && (!floor_ || number > *floor_)) candidate_ = {number};
}

void ScanFloor::set_writers(Instant now, const std::optional<Writers>& in_flight) {
  next_writers_at_ = now + writers_interval;
  if (!in_flight || !candidate_) return;
  auto& waits_for = candidate_->waits_for;
  if (!waits_for) waits_for = *in_flight;
  std::erase_if(*waits_for, [&](const std::string& writer) { return !in_flight->contains(writer); });
}

std::optional<std::int64_t> ScanFloor::begin_scan(Instant now) {
  if (floor_ && now < next_sweep_at_) return floor_;
  sweep_started_at_ = now;
  return std::nullopt;
}

void ScanFloor::end_scan(Instant now, const Findings& findings) {
  if (sweep_started_at_) next_sweep_at_ = now + (now - *sweep_started_at_) * rest_per_sweep;
  sweep_started_at_.reset();
  if (floor_ && findings.first_new && *findings.first_new <= *floor_) {
    floor_.reset();
    candidate_.reset();
  }
  if (candidate_ && candidate_->waits_for && candidate_->waits_for->empty() &&
      (findings.is_complete || findings.last >= candidate_->number)) {
    floor_ = candidate_->number;
    candidate_.reset();
  }
  if (findings.last) saw(*findings.last);
}

}  // namespace outferry::table
