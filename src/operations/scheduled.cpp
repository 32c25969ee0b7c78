#include "operations/scheduled.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>

#include "operations/json.hpp"
#include "operations/selectors.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::operations {
namespace {

const Setting due_before_selector{"due_before", "TIME",
                                  "Only events due before this RFC 3339 time, date, age or `now`",
                                  Setting::Kind::argument};

bool has_selectors(const ScheduleFilter& filter) { return !filter.events.is_empty() || filter.due_before; }

std::string describe_choice(const ScheduleFilter& filter) {
  std::string text = "scheduled events";
  if (!has_selectors(filter)) return "all " + text;
  if (filter.due_before) text += " due before " + rfc3339(*filter.due_before);
  return filter.events.is_empty() ? text : text + ", " + filter.events.describe();
}

std::string place_text(const SchedulePlace& place) {
  return fmt::format("{}/{}", place.number, place.due_at.time_since_epoch().count());
}

SchedulePlace parse_place(std::string_view text) {
  constexpr std::int64_t farthest_us = Duration(std::chrono::years(8100)).count();
  const auto parts = split(text, '/');
  const auto number = parse_integer(parts.empty() ? "" : parts.front());
  const auto due_us = parts.size() == 2 ? parse_integer(parts.back()) : std::nullopt;
  if (!number || !due_us || *due_us < -farthest_us || *due_us > farthest_us)
    throw ConfigError("`after` must be as the previous page gave it");
  return {Timestamp(Duration(*due_us)), *number};
}

std::vector<ScheduledEvent> soonest_selected(Schedule& schedule, const ScheduleFilter& filter,
                                             const std::optional<SchedulePlace>& after, std::int64_t limit) {
  if (!has_selectors(filter)) return schedule.soonest(after, limit);
  std::map<SchedulePlace, ScheduledEvent> kept;
  schedule.scan(filter, Schedule::all_events, [&](ScheduledEvent event) {
    const SchedulePlace place = event.place;
    if (after && !(*after < place)) return;
    kept.emplace(place, std::move(event));
    if (std::ssize(kept) > limit) kept.erase(std::prev(kept.end()));
  });
  std::vector<ScheduledEvent> events;
  events.reserve(kept.size());
  for (auto& [place, event] : kept) events.push_back(std::move(event));
  return events;
}

}  // namespace

Schedule& require_schedule(Source& source, Schedule::Use use) {
  Schedule* schedule = source.features().schedule;
  if (schedule == nullptr)
    throw ConfigError(
        "scheduled events enter outferry's own outbox table, which this pipeline does not read");
  if (const auto remedy = schedule->find_remedy(use))
    throw ConfigError("scheduled events are out of reach; {}", *remedy);
  return *schedule;
}

std::optional<std::string> check_schedule(Source& source) {
  Schedule* schedule = source.features().schedule;
  const auto remedy = schedule != nullptr ? schedule->find_remedy(Schedule::Use::move) : std::nullopt;
  if (!remedy) return std::nullopt;
  const auto waiting = describe_schedule(schedule->totals());
  return fmt::format("{}this relay cannot send scheduled events; {}",
                     waiting.empty() ? "" : waiting + ", but ", *remedy);
}

std::optional<std::string> check_schedule_in_use(Source& source) {
  Schedule* schedule = source.features().schedule;
  if (schedule == nullptr || !schedule->find_remedy(Schedule::Use::move)) return std::nullopt;
  const auto totals = schedule->totals();
  if (!totals)
    return "this relay cannot see scheduled events, and sends none; `outferry check` names the fix";
  return totals->waiting > 0 ? check_schedule(source) : std::nullopt;
}

SettingList scheduled_selectors() { return concatenate({event_selectors(), {due_before_selector}}); }

ScheduleFilter take_schedule_filter(Options& options, const std::vector<std::string>& ids, Timestamp now) {
  return {take_event_filter(options, ids, now), take_moment(options, due_before_selector, now)};
}

SchedulePage list_scheduled(Schedule& schedule, const ScheduleFilter& filter,
                            const std::optional<std::string>& after, std::int64_t limit) {
  const auto start = after ? std::optional(parse_place(*after)) : std::nullopt;
  SchedulePage page{soonest_selected(schedule, filter, start, limit + 1)};
  if (std::ssize(page.events) > limit) {
    page.events.pop_back();
    page.next = place_text(page.events.back().place);
  }
  return page;
}

void require_clear_choice(const ScheduleFilter& filter, bool all) {
  if (all && has_selectors(filter)) throw ConfigError("give ids or selectors, or --all, but not both");
  if (!all && !has_selectors(filter))
    throw ConfigError("name the events by their ids or with selectors such as --key, or give --all");
}

std::optional<std::string> find_unscheduled_id(Schedule& schedule, const ScheduleFilter& filter) {
  auto missing = filter.events.ids;
  if (missing.empty()) return std::nullopt;
  schedule.scan(filter, Schedule::all_events, [&](const ScheduledEvent& event) { missing.erase(event.id); });
  return missing.empty() ? std::nullopt : std::optional(*missing.begin());
}

Plan plan_unscheduling(Store& store, Source& source, const SourceSettings& settings,
                       const ScheduleFilter& filter) {
  const auto numbers = std::make_shared<std::vector<std::int64_t>>();
  require_schedule(source, Schedule::Use::cancel)
      .scan(filter, Schedule::all_events,
            [&](const ScheduledEvent& event) { numbers->push_back(event.place.number); });
  std::ranges::reverse(*numbers);

  Plan plan{.action = unschedule_action, .selection = describe_choice(filter)};
  plan.shared_events = std::ssize(*numbers);
  // The action appears in the record of each pipeline that would have sent the events.
  for (const StoredPipeline& pipeline : store.pipelines().list()) {
    if (pipeline.outbox != StoredPipeline::Outbox::user_table) plan.events_by_pipeline[pipeline.name] = 0;
  }
  plan.work = [numbers, settings](Session& session) {
    const auto opened = session.open_source(settings);
    return ActionResult{require_schedule(*opened, Schedule::Use::cancel).cancel(*numbers)};
  };
  return plan;
}

std::string schedule_page_json(const SchedulePage& page) {
  Json events = Json::array();
  for (const ScheduledEvent& event : page.events) {
    events.push_back({{"id", event.id},
                      {"topic", event.topic},
                      {"key", event.key ? Json(*event.key) : Json()},
                      {"type", text_or_null(event.type)},
                      {"due_at", rfc3339(event.place.due_at)},
                      {"created_at", rfc3339(event.created_at)},
                      {"last_error", text_or_null(event.last_error)}});
  }
  return dump({{"events", events}, {"next", text_or_null(page.next.value_or(""))}});
}

std::string describe_schedule(const std::optional<ScheduleTotals>& totals) {
  if (!totals || totals->waiting == 0) return "";
  auto text = fmt::format("{}{} {} scheduled", totals->is_estimate ? "about " : "",
                          counted(totals->waiting, "event"), totals->waiting == 1 ? "is" : "are");
  if (totals->overdue > Duration(0))
    text += fmt::format(", and the oldest is {} overdue", format_duration(totals->overdue));
  return text;
}

}  // namespace outferry::operations
