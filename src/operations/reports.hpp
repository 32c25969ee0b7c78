#pragma once

#include <string>
#include <vector>

#include "operations/replay.hpp"
#include "operations/status.hpp"

// The JSON that operators' programs read. Fields may be added, but never renamed or removed.
namespace outferry::operations {

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// {"pipelines": [...]}
std::string pipelines_json(const std::vector<PipelineReport>& pipelines);

// One object each. A payload that is JSON is embedded byte for byte.
std::string parked_event_json(const ParkedEvent& event, Content content);
std::string repair_json(const Repair& repair);

// {"replays": [...]}
std::string replays_json(const std::vector<Replay>& replays);
std::string queued_replay_json(const QueuedReplay& queued);

}  // namespace outferry::operations
