#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/pipeline.hpp"
#include "support/setting.hpp"

namespace outferry::cli {

enum ExitStatus : std::uint8_t { done = 0, failure = 1, wrong_usage = 2, dead_events = 3 };

// What a command was given: settings from the environment and from flags, and positional arguments.
struct Invocation {
  Options environment;
  Options flags;
  std::vector<std::string> arguments;

  Options options() const {
    Options all = environment;
    all.override_with(flags);
    return all;
  }
};

struct Command {
  std::string_view group;  // empty, or the word before the name
  std::string_view name;
  std::string_view help;
  SettingList flags;
  ExitStatus (*run)(const Invocation&);
  std::string_view arguments;  // their name in the help; empty if there are none
};

// Flags that several commands have.
inline const Setting json_flag{"json", "", "Print JSON", Setting::Kind::argument};
inline const Setting dry_run_flag{"dry_run", "", "Only say what would happen", Setting::Kind::argument};

inline DurationSetting stall_timeout_setting(std::string help) {
  using namespace std::chrono_literals;
  return {{"stall_timeout", "TIME", std::move(help)}, 60s, {100ms, 24h * 365}};
}

// The deadline of a command that ends by itself. It limits each answer rather than the whole command, so work
// that is done in many steps, such as a large prune, is never cut.
inline DurationSetting timeout_setting(Duration fallback) {
  using namespace std::chrono_literals;
  return {{"timeout", "TIME", "Give up when the database takes longer than this over one answer"},
          fallback,
          {100ms, 24h}};
}
inline const DurationSetting timeout_flag = timeout_setting(std::chrono::seconds(30));
// For a command in which one statement may go through a whole table.
inline const DurationSetting long_timeout_flag = timeout_setting(std::chrono::minutes(5));

Command demo_command();
Command init_command();
Command run_command();
Command check_command();
Command status_command();
Command pipeline_list_command();
Command inbox_prune_command();
Command prune_command();
Command replay_command();
Command tail_command();
Command erase_command();
Command actions_command();
std::vector<Command> dead_commands();
std::vector<Command> scheduled_commands();
std::vector<Command> pipeline_commands();

}  // namespace outferry::cli
