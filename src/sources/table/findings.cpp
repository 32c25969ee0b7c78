#include "sources/table/findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace outferry::table {
namespace {

// Whether the index gives the unpublished rows in order, without the published ones.
bool serves_scan(const Index& index, const OutboxTable& table) {
  const auto& order = table.order().name;
  const Column* marker = table.marker();
  if (marker == nullptr) return index.predicate.empty() && index.columns[0] == order;
  const auto predicate = lowercase(index.predicate);
  const bool allows_null = table.is_unpublished("").find("NULL") != std::string::npos;
  const bool is_on_unpublished = predicate.find(lowercase(marker->name)) != std::string::npos &&
                                 (!allows_null || predicate.find("is null") != std::string::npos);
  if (is_on_unpublished && index.columns[0] == order) return true;
  return (predicate.empty() || is_on_unpublished) && index.columns.size() > 1 &&
         index.columns[0] == marker->name && index.columns[1] == order;
}

std::string unused_name(const Description& table) {
  std::string name = "seq";
  const auto is_used = [&](const Column& column) { return lowercase(column.name) == name; };
  while (std::ranges::any_of(table.columns, is_used)) name.insert(0, "outbox_");
  return name;
}

}  // namespace

std::vector<std::string> findings(const OutboxTable& table) {
  const Inspection& inspection = table.inspection();
  const Column& order = table.order();
  std::vector<std::string> found;
  if (inspection.table.unique_key.empty()) {
    found.push_back(
        fmt::format("table {} has no primary key, and the relay stops if two rows have one {}; add one",
                    table.name(), table.layout().row_key[0].name));
  }
  if (std::ranges::none_of(inspection.indexes,
                           [&](const Index& index) { return serves_scan(index, table); })) {
    const Column* marker = table.marker();
    const auto pending = marker != nullptr ? table.is_unpublished(sql_name(marker->name)) : "";
    found.push_back(
        fmt::format("no index gives the unpublished rows of {} in order, so polls slow as it grows; run: {}",
                    table.name(), table.engine().index_statement(inspection, order, marker, pending)));
  }
  const auto sequence = inspection.sequences.find(order.name);
  if (sequence != inspection.sequences.end() && sequence->second.is_cached) {
    found.push_back(
        fmt::format("the sequence of {} has a cache, so the order of a key's events can invert; run: ALTER "
                    "SEQUENCE {} CACHE 1;",
                    order.name, sequence->second.name));
  }
  if (const Column& id = table.layout().columns.at(Role::id); inspection.reused == id.name) {
    found.push_back(fmt::format(
        "table {} gives a deleted row's {} to the next row, which consumers would drop as a duplicate; "
        "declare it AUTOINCREMENT, or never delete the newest row",
        table.name(), id.name));
  }
  if (!order.is_sequence && order.name != "rowid") {
    found.push_back(fmt::format("table {} is ordered by {}, which can tie or invert within a key; {}",
                                table.name(), order.name,
                                table.engine().order_advice(inspection, unused_name(inspection.table))));
  }
  return found;
}

}  // namespace outferry::table
