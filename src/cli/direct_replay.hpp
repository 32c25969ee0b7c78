#pragma once

#include "cli/command.hpp"

namespace outferry::cli {

inline const Setting from_archive_flag{"from", "FOLDER|FILE|table", "Read an archive instead of the outbox",
                                       Setting::Kind::argument};

// --to, and the flags that go with it. None is read from the environment, where they would describe a relay.
SettingList direct_replay_flags();

// Runs `replay --to`.
ExitStatus replay_directly(const Invocation& invocation, Duration stall_timeout);

}  // namespace outferry::cli
