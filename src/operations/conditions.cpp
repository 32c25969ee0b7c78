#include "operations/conditions.hpp"

#include "operations/plan.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::operations {

std::vector<Condition> find_conditions(const PipelineReport& pipeline) {
  // A younger event has probably met a passing fault.
  constexpr auto long_retrying = std::chrono::seconds(10);
  const PipelineStatus& status = pipeline.status;
  const auto events_are = [](std::int64_t events) {
    return counted(events, "event") + (events == 1 ? " is" : " are");
  };
  const auto summary = "outferry dead summary --pipeline " + printable(pipeline.name);
  std::vector<Condition> conditions;
  if (status.dead > 0) conditions.push_back({"dead", events_are(status.dead) + " dead", summary});
  if (status.retrying > 0 && status.oldest_retrying >= long_retrying) {
    conditions.push_back({"retrying",
                          fmt::format("{} being retried, and the oldest has waited {}",
                                      events_are(status.retrying), format_duration(status.oldest_retrying)),
                          summary + " --state retrying"});
  }
  if (status.held > 0) {
    conditions.push_back({"held", events_are(status.held) + " held behind others of the same key",
                          "outferry dead list --state held --pipeline " + printable(pipeline.name)});
  }
  return conditions;
}

}  // namespace outferry::operations
