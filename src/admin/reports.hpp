#pragma once

#include <string>
#include <vector>

#include "databases/database.hpp"
#include "databases/sql/parked_events.hpp"
#include "databases/sql/repairs.hpp"
#include "databases/sql/status.hpp"
#include "databases/sql/stored_sink.hpp"

// The JSON that operators' programs read. Fields may be added, but never renamed or removed.
namespace outferry::admin {

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

struct PipelineReport {
  std::string name;
  bool paused;
  sql::PipelineStatus status;
  std::string defect;  // why the pipeline is broken, in which case its pending events are unknown
  sql::StoredSink sink;

  bool is_broken() const { return !defect.empty(); }
  const char* state() const {
    return is_broken() ? "broken" : paused ? "paused" : status.leader ? "running" : "stopped";
  }
};

struct Overview {
  std::vector<PipelineReport> pipelines;
  std::optional<std::string> why_sinks_are_unknown;
};

// A pipeline whose settings, position or outbox cannot be read is reported as broken. Throws only if
// outferry's own tables cannot be read either.
Overview report_pipelines(const Database& database);

// {"pipelines": [...]}
std::string pipelines_json(const std::vector<PipelineReport>& pipelines);

// One object. With the content, a payload that is JSON is embedded byte for byte.
std::string parked_event_json(const sql::ParkedEvent& event, sql::Content content);

std::string repair_json(const sql::Repair& repair);

}  // namespace outferry::admin
