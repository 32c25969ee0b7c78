#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sources/source.hpp"

namespace outferry {

// How a user's table is understood, for a person to confirm.
struct TablePreview {
  std::string layout;              // the framework whose table this is; empty if none was recognised
  std::string columns;             // which column has which role
  std::optional<Backlog> waiting;  // empty if the rows do not say whether they have been sent
  std::optional<Backlog> not_due;  // empty if rows have no due time
  Batch sample;                    // one row as an event, or none if the table is empty
  bool is_sample_waiting = false;
};

// The feature of a source that reads a user's table.
class TableFacts {
 public:
  virtual ~TableFacts() = default;

  // The table's name, with its schema wherever the connection's defaults could lead to another table.
  virtual std::string table_name() = 0;
  // Whether the database has a table of a name that table_name() once gave.
  virtual bool has_table(const std::string& name) = 0;

  // Changes nothing.
  virtual TablePreview preview(const std::string& pipeline, std::int64_t max_event_bytes) = 0;
};

}  // namespace outferry
