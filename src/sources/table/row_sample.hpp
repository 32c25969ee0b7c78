#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/table/engine.hpp"

namespace outferry::table {

// A bounded number of a table's rows, from both of its ends, by which a layout can be judged.
struct RowSample {
  // Each text is cut short, and each member is empty for a null or for a role that has no column.
  struct Row {
    std::optional<std::string> mark;  // the value of the flag or status column
    std::optional<std::string> key;
    std::optional<std::string> order;
    std::optional<std::string> shared_by;
    std::optional<std::string> payload;  // only if it is text, and could be the number of a large object
    std::optional<Timestamp> created_at;
    std::optional<Timestamp> due_at;
    std::optional<Timestamp> published_at;
    bool has_created_at;  // the column is not null, though it may be no time
    bool is_selected;
    bool is_unpublished;
    bool is_published;
  };

  std::vector<Row> rows;
  Timestamp now;
  std::string own_zone;  // see Engine::own_zone()

  static RowSample take(sql::Connection& connection, const Engine& engine, const Inspection& table,
                        const Layout& layout);
};

}  // namespace outferry::table
