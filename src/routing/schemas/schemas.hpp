#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"
#include "support/options.hpp"

namespace outferry {

// A pipeline's JSON Schemas, by event type. Immutable, so any thread may use it.
class Schemas {
 public:
  virtual ~Schemas() = default;

  virtual bool covers(std::string_view type) const = 0;

  // Where and why the payload does not match the schema of a covered type, or an empty text if it does.
  // Returns nullopt if the check takes more CPU time than allowed, or is cancelled.
  virtual std::optional<std::string> find_defect(std::string_view type, std::string_view payload,
                                                 Duration allowed,
                                                 const std::atomic<bool>& cancelled) const = 0;
};

// Loads the schemas. Each setting, of which there is at least one, is a type and its file. Throws
// ConfigError.
std::shared_ptr<const Schemas> load_schemas(Options& files);

}  // namespace outferry
