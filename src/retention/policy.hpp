#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/pipelines.hpp"
#include "support/setting.hpp"

// How long delivered events are kept. Pipelines share the managed table, so each stores what it asks for, and
// the longest period prevails.
namespace outferry::retention {

inline constexpr Duration forever = Duration::max();
inline constexpr Duration default_period = std::chrono::days(7);

SettingList declared_settings();
RetentionSettings take_settings(Options& options);

enum class Overwrite : std::uint8_t { no, yes };

// Stores the parts that were given, and leaves the others as they are. Writes nothing if nothing changes.
void store_settings(Pipelines& pipelines, const std::string& pipeline, const RetentionSettings& given,
                    Overwrite overwrite);

// What all pipelines that may read the managed table ask for together.
struct Policy {
  Duration period{0};
  std::string longest;                     // the pipeline that asks for that period
  std::vector<history::Archive> archives;  // each that some pipeline asks for
  std::vector<std::string> pipelines;

  static Policy of(const std::vector<StoredPipeline>& pipelines);

  // Throws ConfigError if pipelines ask for different archives.
  history::Archive archive() const;
};

}  // namespace outferry::retention
