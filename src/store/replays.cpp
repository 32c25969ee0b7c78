#include "store/replays.hpp"

#include <utility>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {

std::string ReplayProgress::text() const { return fmt::format("{} {}", seq, events); }

ReplayProgress ReplayProgress::parse(std::string_view text) {
  if (text.empty()) return {};
  const auto words = split(text, ' ');
  const auto seq = parse_integer(words.front());
  const auto events = parse_integer(words.back());
  if (words.size() != 2 || !seq || !events) throw Error("its position is damaged");
  return {*seq, *events};
}

std::string_view Replay::state_name() const {
  if (state == ReplayState::unfinished) return is_led ? "running" : "queued";
  return state == ReplayState::finished ? "finished" : "cancelled";
}

Replay require_replay(Replays& replays, const ReplayId& id) {
  if (auto replay = replays.find(id)) return std::move(*replay);
  throw ConfigError("pipeline \"{}\" has no replay {}; `outferry replay --list` shows them", id.pipeline,
                    id.number);
}

}  // namespace outferry
