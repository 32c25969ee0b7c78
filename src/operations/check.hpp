#pragma once

#include <string>
#include <vector>

#include "config/pipeline.hpp"

// What `outferry check` tests in the database, and `outferry run` tests before it starts. Nothing is changed.
namespace outferry::operations {

// Throws unless a relay could read the outbox and record its progress through this connection. Returns
// warnings.
std::vector<std::string> check_outbox(const Pipeline& pipeline, const OutboxConnection& outbox);

// Warns if leading the pipeline would take the events of another sink, or if that cannot be told.
std::vector<std::string> check_stored_sink(const Pipeline& pipeline, SinkRecords& sinks);

// The warning for that change of sink. `takes` says how certain it is, as in "will take".
std::string describe_sink_change(const Pipeline& pipeline, const SinkRecord& stored, std::string_view takes);

}  // namespace outferry::operations
