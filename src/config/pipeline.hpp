#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/policy.hpp"
#include "databases/outbox_connection.hpp"
#include "routing/route.hpp"
#include "sinks/destination.hpp"

namespace outferry {

inline constexpr std::string_view default_pipeline_name = "default";
inline constexpr std::int64_t default_max_event_bytes = 16 << 20;

// A named route from one outbox to one sink, as configured. Immutable once its settings are taken.
struct Pipeline {
  std::string name;
  std::unique_ptr<Database> database;
  std::unique_ptr<Destination> destination;
  SourceSettings source;
  Route route;
  Policy policy;
  StartAt start = StartAt::oldest;
  std::int64_t max_event_bytes = default_max_event_bytes;
  std::optional<std::int64_t> shards;  // empty for as many as the database says
  RetentionSettings retention;
  std::optional<std::string> dead_letter_topic;
  std::string fingerprint;  // of all its settings as they were given, by which a reload tells a change

  // All that take_settings() takes, apart from the source's settings, which each database declares.
  static SettingList declared_settings();
  // Takes the pipeline's settings. The database and the destination must be set first. `once` is for a run
  // that must end by itself.
  void take_settings(Options& options, bool once);

  OutboxConnection connect(const ConnectOptions& options) const {
    return {connect_current(*database, options), source};
  }
};

using SharedPipelines = std::vector<std::shared_ptr<const Pipeline>>;

}  // namespace outferry
