#include "sources/table/examination.hpp"

#include <utility>

#include "store/sql/positions.hpp"
#include "support/error.hpp"

namespace outferry::table {

Doubts examine(sql::Connection& connection, const Engine& engine, const Inspection& table,
               const Layout& layout, const std::string& pipeline) {
  engine.require_zone(connection, layout.times);
  return find_doubts(table.table, layout, RowSample::take(connection, engine, table, layout),
                     sql::has_delivered(connection, pipeline));
}

std::vector<std::string> warnings_for_start(Doubts doubts) {
  if (doubts.forbids_start) throw ConfigError("{}", doubts.about_marks.value_or(""));
  return std::move(doubts.warnings);
}

bool has_table(sql::Connection& connection, const Engine& engine, const std::string& name) {
  const auto parsed = TableName::parse(name);
  return parsed && engine.inspect(connection, *parsed);
}

}  // namespace outferry::table
