#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/adapters.hpp"
#include "cli/command.hpp"
#include "cli/configured_databases.hpp"
#include "operations/parked.hpp"
#include "operations/selectors.hpp"

// How the `dead` commands choose parked events.
namespace outferry::cli {

inline const Setting only_pipeline_flag{"pipeline", "NAME,...", "Only these pipelines' events",
                                        Setting::Kind::patterns};
inline const ChoiceSetting state_flag({"state", "retrying|held|dead", "Which parked events",
                                       Setting::Kind::argument},
                                      ParkedState::dead);
inline const IntegerSetting most_listed_flag({"limit", "N", "The most to print", Setting::Kind::argument},
                                             1000, {1, 1'000'000});
inline const Setting page_after_flag{
    "after", "REF", "Begin after this event, as the end of the previous page says", Setting::Kind::argument};

// The flags that every `dead` command has.
inline SettingList dead_flags(const Setting& config_flag) {
  return concatenate({{db_flag, config_flag, only_pipeline_flag},
                      operations::parked_selectors(),
                      {json_flag, timeout_flag}});
}

inline ParkedFilter take_filter(Options& options, const Invocation& invocation, Timestamp now) {
  ParkedFilter filter = operations::take_parked_filter(options, invocation.arguments, now);
  filter.pipelines = options.list(only_pipeline_flag);
  if (options.has(only_pipeline_flag) && filter.pipelines.empty())
    options.refuse(only_pipeline_flag, "is empty");
  if (options.has(state_flag)) filter.states = {state_flag.take(options)};
  return filter;
}

// The parked events that a command line names, and the connection on which to find them.
struct ChosenEvents {
  Options options;
  std::shared_ptr<const Database> database;
  std::unique_ptr<Session> session;
  ParkedFilter filter;  // has states only if they were given

  explicit ChosenEvents(const Invocation& invocation) : options(invocation.options()) {
    database = take_one_database(invocation, options);
    session = connect_current(*database, {.timeout = timeout_flag.take(options)});
    filter = take_filter(options, invocation, store().now());
    for (const auto& name : filter.pipelines) require_pipeline(store().pipelines(), name);
  }

  Store& store() const { return session->store(); }

  // An event that is named is shown in any state, and others only if they are dead, unless a state is given.
  ParkedFilter shown() const {
    ParkedFilter narrowed = filter;
    if (filter.states.empty() && !filter.names_events()) narrowed.states = {ParkedState::dead};
    return narrowed;
  }

  // Calls `use` for each event of one page, and returns where the next page begins.
  std::optional<ParkedRef> visit(Content content, const std::function<void(const ParkedEvent&)>& use) {
    ParkedPage page{most_listed_flag.take(options)};
    if (const auto after = options.text(page_after_flag)) {
      page.after = ParkedRef::parse(*after);
      if (!page.after) options.refuse(page_after_flag, "must be an event's ref, such as default/0/17");
    }
    return store().parked().visit(shown(), content, page, use);
  }

  void visit_repairs(const std::function<void(const Repair&)>& use) {
    store().repairs().visit(shown(), most_listed_flag.take(options), use);
  }

  void require_every_id(const ParkedFilter& named, const std::vector<std::string>& excused = {}) const {
    if (const auto missing = operations::find_missing(store(), named, excused)) {
      throw Error("no dead or retrying event has the {}; `outferry dead list` shows them", *missing);
    }
  }
};

}  // namespace outferry::cli
