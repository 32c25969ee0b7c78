#pragma once

#include <functional>
#include <memory>

#include "sources/source.hpp"
#include "sql/connection_pool.hpp"

namespace outferry::sql {

// A source's validated settings, and the way to open it on a connection.
struct SourceFactory {
  SourceSettings settings;  // `settings.options` is left for the caller to fill in
  std::function<std::unique_ptr<Source>(Connection&)> open;
};

}  // namespace outferry::sql
