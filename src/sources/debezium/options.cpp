#include "sources/debezium/options.hpp"

#include <algorithm>

#include "sources/debezium/topic_rewriter.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::debezium {
namespace {

using table::Role;

constexpr std::string_view placements = "table.fields.additional.placement";

constexpr std::pair<Role, std::string_view> column_options[] = {
    {Role::id, "table.field.event.id"},
    {Role::key, "table.field.event.key"},
    {Role::type, "table.field.event.type"},
    {Role::payload, "table.field.event.payload"},
    {Role::created_at, "table.field.event.timestamp"},
    {Role::topic, "route.by.field"}};

RouterOptions::Extra parse_extra(std::string_view text, const Options& options) {
  static constexpr std::string_view names[] = {"header", "envelope", "partition"};
  const auto parts = split(text, ':');
  const auto* name = std::ranges::find(names, parts.size() < 2 ? "" : lowercase(trim(parts[1])));
  if (name == std::end(names) || parts.size() > 3 || trim(parts.back()).empty()) {
    options.refuse(placements,
                   "must list COLUMN:header, COLUMN:envelope or COLUMN:partition, each with an "
                   "optional :ALIAS, as in type:header:eventType");
  }
  RouterOptions::Extra extra{std::string(trim(parts[0])), static_cast<Placement>(name - names),
                             std::string(trim(parts[parts.size() == 3 ? 2 : 0]))};
  if (extra.placement == Placement::envelope && extra.alias == "payload") {
    options.refuse(placements, "cannot put a second payload in the envelope; give the column an alias");
  }
  return extra;
}

const table::Column* find_column(const table::Description& table, std::string_view name) {
  const auto found = std::ranges::find(table.columns, name, &table::Column::name);
  return found == table.columns.end() ? nullptr : &*found;
}

const table::Column& require_column(const table::Description& table, const std::string& name,
                                    std::string_view option) {
  if (const auto* column = find_column(table, name)) return *column;
  throw ConfigError("table {} has no column \"{}\"; correct {}{}", table.name.text(), printable(name),
                    options_setting.section, option);
}

void add_extras(RowLayout& row, const table::Description& table, const RouterOptions& router) {
  for (const auto& [name, placement, alias] : router.extras) {
    if (!router.requires_extras && find_column(table, name) == nullptr) continue;
    const auto& column = require_column(table, name, placements);
    if (placement == Placement::partition && column.kind != table::Kind::integer) {
      throw ConfigError("column \"{}\" is {}, but a partition needs an integer", name, column.type);
    }
    row.extras.push_back({column, placement, alias});
  }
  if (!router.tracing_column) {
    if (const auto* usual = find_column(table, "tracingspancontext")) row.tracing = *usual;
  } else if (!router.tracing_column->empty()) {
    row.tracing = require_column(table, *router.tracing_column, "tracing.span.context.field");
  }
}

}  // namespace

RouterOptions RouterOptions::take(Options& options) {
  Options own = options.section(options_setting.section);
  RouterOptions router;
  for (const auto& name : own.remaining()) {
    const auto value = Options(own).text(name).value_or("");
    if (!is_utf8(value)) own.refuse(name, "must be UTF-8");
    router.given[std::string(options_setting.section) + name] = value;
  }
  for (const auto& [role, name] : column_options) {
    if (auto column = own.text(name)) router.columns[role] = std::move(*column);
  }
  router.topic_regex = own.text("route.topic.regex").value_or("(?<routedByValue>.*)");
  router.topic_replacement = own.text("route.topic.replacement").value_or("outbox.event.${routedByValue}");
  router.tombstones = own.boolean("route.tombstone.on.empty.payload").value_or(false);
  router.expands_payload = own.boolean("table.expand.json.payload").value_or(false);
  router.requires_extras = own.choice("table.field.additional.missing", {"error", "ignore"}).value_or(0) == 0;
  router.tracing_column = own.text("tracing.span.context.field");
  for (const auto& extra : own.list(placements)) router.extras.push_back(parse_extra(extra, own));
  own.refuse_unknown();
  const TopicRewriter is_valid(router.topic_regex, router.topic_replacement);
  return router;
}

bool RowLayout::uses(std::string_view column) const {
  return layout.uses(column) ||
         std::ranges::any_of(extras, [&](const Extra& extra) { return extra.column.name == column; });
}

void RowLayout::for_each_column(const std::function<void(table::Column&)>& change) {
  for (auto& [role, column] : layout.columns) change(column);
  for (auto& [header, column] : layout.header_columns) change(column);
  for (auto& filter : layout.filters) change(filter.column);
  for (Extra& extra : extras) change(extra.column);
  if (tracing) change(*tracing);
}

RowLayout RowLayout::resolve(const table::Description& table, table::Mapping mapping,
                             const RouterOptions& router) {
  RowLayout row;
  if (router.given.empty()) {
    row.layout = table::resolve(table, mapping, table::Reading::log);
    // With no router options, only a table in Debezium's layout is routed. No other has both a topic prefix
    // and a topic column.
    if (row.layout.topic_prefix.empty() || row.layout.find(Role::topic) == nullptr) return row;
  }
  if (!mapping.layout) mapping.layout = "none";
  // Debezium reads a time that has no zone as UTC.
  if (mapping.times.zone.empty()) mapping.times.zone = "+00:00";
  for (const auto& [role, name] : router.columns) mapping.columns[role] = name;
  if (find_column(table, "aggregatetype") != nullptr) mapping.columns.emplace(Role::topic, "aggregatetype");
  // The headers and content type roles default to no column, since Debezium gives no meaning to columns of
  // those names.
  mapping.columns.emplace(Role::headers, "");
  mapping.columns.emplace(Role::content_type, "");
  row.layout = table::resolve(table, mapping, table::Reading::log);
  // An order column that was only guessed, and is no sequence, is dropped if the options name a timestamp
  // column: that may hold any business time.
  if (const auto* order = row.layout.find(Role::order);
      order != nullptr && !mapping.columns.contains(Role::order) && !order->is_sequence &&
      router.columns.contains(Role::created_at)) {
    row.layout.columns.erase(Role::order);
  }
  row.is_routed = true;
  add_extras(row, table, router);
  return row;
}

}  // namespace outferry::debezium
