#pragma once

#include <string>

#include "store/store.hpp"

// Both functions throw ConfigError if there is no such pipeline.
namespace outferry::operations {

inline void set_paused(Store& store, const std::string& pipeline, bool paused) {
  require_pipeline(store.pipelines(), pipeline);
  store.pipelines().set_paused(pipeline, paused);
}

inline void remove_pipeline(Store& store, const std::string& pipeline, bool force) {
  require_pipeline(store.pipelines(), pipeline);
  store.pipelines().remove(pipeline, force);
}

}  // namespace outferry::operations
