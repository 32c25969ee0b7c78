#include "admin/server/samplers.hpp"
#include <algorithm>
#include <functional>
#include "support/text.hpp"

namespace outferry::admin {

void FormerCounts::add(const Snapshot& tenant) {
  const auto add_each = [](auto& sums, const auto& counts) {
    std::ranges::transform(sums, counts, sums.begin(), std::plus());
  };
  add_each(activity.reports, tenant.activity.reports);
  add_each(activity.latency.buckets, tenant.activity.latency.buckets);
  activity.latency.sum_seconds += tenant.activity.latency.sum_seconds;
  activity.deaths += tenant.activity.deaths;
  samples += tenant.samples;
}

const Sampler& Samplers::chosen(const Request& request) const {
  const auto name = request.parameter("pipeline");
  if (!name && all.size() == 1) return *all.front();
  std::string names;
  for (const auto& sampler : all) {
    if (sampler->pipeline().name == name) return *sampler;
    names += (names.empty() ? "" : ", ") + sampler->pipeline().name;
  }
  throw Refusal(name ? Status::not_found : Status::bad_request,
                "`pipeline` must name one that this relay runs: {}", printable(names, 2000));
}

std::vector<Snapshot> Samplers::snapshots(const Request& request) const {
  if (request.parameter("pipeline")) return {chosen(request).snapshot()};
  std::vector<Snapshot> snapshots;
  snapshots.reserve(all.size());
  for (const auto& sampler : all) snapshots.push_back(sampler->snapshot());
  return snapshots;
}

}  // namespace outferry::admin
