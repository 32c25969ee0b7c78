#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "databases/database.hpp"
#include "databases/sql/pipelines.hpp"
#include "retention/archive.hpp"

// How long events are kept. Pipelines share the table, so each stores what it asks for and the most
// cautious wish prevails.
namespace outferry::retention {

inline constexpr Duration forever = Duration::max();
inline constexpr Duration default_period = std::chrono::days(7);

// What a relay was told. A setting that it lacks leaves the pipeline's stored one alone.
struct Wish {
  std::optional<Duration> period;
  std::optional<Archive> archive;

  static Wish take(Options& options);
};

Wish read_wish(sql::Connection& connection, const std::string& pipeline);

enum class Overwrite : std::uint8_t { no, yes };

// Writes nothing if the wish is stored already.
void store_wish(sql::Connection& connection, const std::string& pipeline, const Wish& wish,
                Overwrite overwrite);

// Whether the source reads the managed table, rather than one of the user's.
bool is_managed(const Source& source);
// Also true of a pipeline whose stored settings are too damaged to name its table.
bool may_read_managed(const sql::StoredPipeline& pipeline);

// The stored wishes of all pipelines on the managed table.
struct Policy {
  Duration period{0};
  std::string longest;            // the pipeline that asks for that period
  std::vector<Archive> archives;  // each that some pipeline asks for
  std::vector<std::string> pipelines;

  static Policy read(const Database& database, sql::Connection& connection);

  // Throws ConfigError if pipelines ask for different ones.
  Archive archive() const;
};

}  // namespace outferry::retention
