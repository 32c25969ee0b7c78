#pragma once

#include <memory>
#include <optional>

#include "sources/sql/source_factory.hpp"
#include "sources/table/engine.hpp"

// Polls a user's own outbox table, and marks or deletes each row once it is delivered.
namespace outferry::table {

// The marking source's factory. Empty unless `table` is set.
std::optional<sql::SourceFactory> take_marking_source(Options& options, const Engine& engine,
                                                      sql::Connect connect);

std::unique_ptr<Source> open_marking_source(sql::Connection& connection, const Engine& engine,
                                            Mapping mapping, sql::Connect connect);

// Whether a marking source stored this position.
bool is_marking_position(std::string_view position);

}  // namespace outferry::table
