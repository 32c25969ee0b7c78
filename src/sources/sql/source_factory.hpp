#pragma once

#include <functional>
#include <memory>

#include "sources/source.hpp"
#include "sql/connection.hpp"

namespace outferry::sql {

// Opens another connection to the same database, for a reader.
using Connect = std::function<std::unique_ptr<Connection>(const ConnectOptions&)>;

// A source's validated settings, and the way to open it on a connection.
struct SourceFactory {
  SourceSettings settings;  // `settings.options` is left for the caller to fill in
  std::function<std::unique_ptr<Source>(Connection&)> open;
};

}  // namespace outferry::sql
