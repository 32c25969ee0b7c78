#include "sources/table/findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace outferry::table {
namespace {

// Whether the index gives the unpublished rows in the order of the column, without the published ones.
bool serves_scan(const Index& index, const Column& column, const OutboxTable& table) {
  const Column* marker = table.layout().marker();
  if (marker == nullptr) return index.predicate.empty() && index.columns[0] == column.name;
  const auto predicate = lowercase(index.predicate);
  const bool allows_null = table.conditions().marks_as_unpublished("").find("NULL") != std::string::npos;
  const bool is_on_unpublished = predicate.find(lowercase(marker->name)) != std::string::npos &&
                                 (!allows_null || predicate.find("is null") != std::string::npos);
  if (is_on_unpublished && index.columns[0] == column.name) return true;
  return (predicate.empty() || is_on_unpublished) && index.columns.size() > 1 &&
         index.columns[0] == marker->name && index.columns[1] == column.name;
}

// The statement that adds an index for serves_scan(). Empty if the table has one.
std::optional<std::string> missing_index(const OutboxTable& table, const Column& column) {
  const auto serves = [&](const Index& index) { return serves_scan(index, column, table); };
  if (std::ranges::any_of(table.inspection().indexes, serves)) return std::nullopt;
  const Column* marker = table.layout().marker();
  const auto pending =
      marker != nullptr ? table.conditions().marks_as_unpublished(sql_name(marker->name)) : "";
  return table.engine().index_statement(table.inspection(), column, marker, pending);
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
  if (const auto statement = missing_index(table, order)) {
    found.push_back(
        fmt::format("no index gives the unpublished rows of {} in order, so polls slow as it grows; run: {}",
                    table.name(), *statement));
  }
  // Where any text can stand for a time, no index can tell which rows are due.
  const Column* due = inspection.table.has_times_as_text ? nullptr : table.layout().find(Role::due_at);
  if (const auto statement = due != nullptr ? missing_index(table, *due) : std::nullopt) {
    found.push_back(
        fmt::format("no index gives the due rows of {}, so polls slow as rows wait for their time; run: {}",
                    table.name(), *statement));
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
    found.push_back(
        fmt::format("table {} is ordered by {}, which {}; {}", table.name(), order.name,
                    order.kind == Kind::uuid
                        ? "is a UUID, and unless that is of version 7, orders a key's events at random"
                        : "can tie or invert within a key",
                    table.engine().order_advice(inspection, unused_name(inspection.table))));
  }
  return found;
}

}  // namespace outferry::table
