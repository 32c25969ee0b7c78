#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace outferry::operations {

struct ActionPage {
  std::vector<Action> actions;      // newest first
  std::optional<std::string> next;  // the `after` of the next page
};

// The recorded actions that concerned one of the pipelines, or all. `after` is the request of an action.
// Throws ConfigError if the record cannot be read.
ActionPage list_actions(Store& store, const std::vector<std::string>& pipelines,
                        const std::optional<std::string>& after, std::int64_t limit);

}  // namespace outferry::operations
