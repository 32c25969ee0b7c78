#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/sink.hpp"

namespace outferry {

// The deliveries that continue a run.
struct Followers {
  std::vector<Delivery> deliveries;
  std::size_t carried = 0;  // how many of them, from the first on, are delivered if the run's first is
};

// Removes the first run, or single delivery, from `deliveries` and returns it.
inline std::span<const Delivery> take_run(std::span<const Delivery>& deliveries) {
  const auto end =
      std::find_if_not(deliveries.begin() + 1, deliveries.end(), std::mem_fn(&Delivery::continues_run));
  const std::span run(deliveries.begin(), end);
  deliveries = {end, deliveries.end()};
  return run;
}

// The report for a delivery that was left out of its run.
Report left_out(const Delivery& follower);

// The unreported runs of a sink that sends each as one unit, and tracks only its first delivery.
class OpenRuns {
 public:
  // Returns the run's followers, or null if it has none. They last until the first delivery is reported.
  Followers* add(std::span<const Delivery> run);
  Followers* find(Ticket first);
  // Appends the followers' reports for the runs that reports[from] and later ones end.
  void report_followers(std::vector<Report>& reports, std::size_t from);

 private:
  std::unordered_map<Ticket, Followers> by_first_;
};

}  // namespace outferry
