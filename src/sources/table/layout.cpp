#include "sources/table/layout.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

// The names of a role's setting and of its columns. Column names are compared in lower case and without
// underscores, and the first in a list is preferred.
struct RoleNames {
  Role role;
  std::string_view setting;
  std::string_view usual;    // taken without asking
  std::string_view guesses;  // only ever suggested
};

constexpr RoleNames all_roles[] = {
    {Role::id, "id", "id", "eventid messageid uuid"},
    {Role::topic, "topic", "topic aggregatetype", "destination stream subject channel queue routingkey"},
    {Role::key, "key", "aggregateid key", "partitionkey messagekey eventkey entityid streamid"},
    {Role::type, "type", "eventtype type", "messagetype eventname kind"},
    {Role::payload, "payload", "payload", "body data content message event"},
    {Role::headers, "headers", "headers", "metadata"},
    {Role::content_type, "content_type", "contenttype", "mimetype"},
    {Role::created_at, "created_at", "createdat", "occurredat occurredon insertedat created timestamp"},
    {Role::order, "order", "", "seq sequence position createdat occurredat occurredon insertedat created"},
    {Role::published_at, "published_at", "publishedat", "sentat processedat dispatchedat deliveredat"},
    {Role::published, "published", "published", "status state sent processed ispublished dispatched"},
    {Role::attempts, "attempts", "attempts", "retries retrycount attemptcount"},
    {Role::last_error, "last_error", "lasterror", "error errormessage"},
};

std::string squeezed(std::string_view name) {
  auto text = lowercase(name);
  std::erase(text, '_');
  return text;
}

// Describes what the role needs, if the column does not meet that. Empty if the column fits.
std::string_view unmet_need(Role role, const Column& column, const Description& table,
                            const Mapping& mapping) {
  const Kind kind = column.kind;
  switch (role) {
    case Role::created_at:
    case Role::published_at:
      return is_time(kind) || kind == Kind::integer || (kind == Kind::text && table.has_times_as_text)
                 ? ""
                 : "a time";
    case Role::published:
      return kind == Kind::boolean || kind == Kind::integer || mapping.unpublished_value
                 ? ""
                 : "a boolean, or else the settings unpublished_value and published_value";
    case Role::attempts:
      return kind == Kind::integer ? "" : "an integer";
    case Role::last_error:
      return kind == Kind::text ? "" : "text";
    case Role::headers:
      return kind == Kind::json || kind == Kind::text ? "" : "JSON";
    case Role::order:
      return kind == Kind::json || kind == Kind::boolean ? "values that can be sorted" : "";
    default:
      return "";
  }
}

// Implements resolve(): finds the column for each role.
class Resolver {
 public:
  Resolver(const Description& table, const Mapping& mapping, Reading reading)
      : table_(table), mapping_(mapping), marks_(reading == Reading::marking) {
    for (const Column& column : table.columns) names_.push_back(column.name);
  }

  Layout resolve() {
    for (const auto& [role, name] : mapping_.columns) {
      if (!name.empty()) take_mapped(role, name);
    }
    for (const RoleNames& names : all_roles) {
      if (const Column* column = find_named(names.role, names.usual); column && is_open(names.role)) {
        layout_.columns[names.role] = *column;
      }
    }
    if (is_open(Role::order)) take_order();
    for (const auto& [header, name] : mapping_.header_columns) {
      layout_.header_columns.emplace_back(header, mapped(name, "header_columns." + header));
    }
    if (const auto open = needed_but_open(); !open.empty()) refuse_as_ambiguous(open);
    layout_.topic_prefix = layout_.find(Role::topic) == nullptr ? mapping_.default_topic.value_or("")
                           : is_debezium()                      ? "outbox.event."
                                                                : "";
    if (marks_) {
      take_row_key();
      require_usable_marker();
    }
    return layout_;
  }

 private:
  bool is_open(Role role) const {
    if (role == Role::topic && mapping_.default_topic) return false;
    return !layout_.columns.contains(role) && !mapping_.columns.contains(role);
  }

  bool is_debezium() const {
    return !mapping_.columns.contains(Role::topic) &&
           lowercase(layout_.columns.at(Role::topic).name) == "aggregatetype" &&
           find_named(Role::type, "eventtype") == nullptr;
  }

  std::string column_list() const {
    std::vector<std::string> list;
    list.reserve(table_.columns.size());
    for (const Column& column : table_.columns) list.push_back(column.name + " " + column.type);
    return fmt::to_string(fmt::join(list, ", "));
  }

  const Column& mapped(std::string_view name, std::string_view setting) const {
    const std::string* found = match_name(name, names_);
    if (found == nullptr) {
      throw ConfigError("table {} has no column \"{}\"; set {} to one of: {}", table_.name.text(), name,
                        setting, column_list());
    }
    return table_.columns[found - names_.data()];
  }

  void take_mapped(Role role, std::string_view name) {
    const Column& column = mapped(name, fmt::format("columns.{}", name_of(role)));
    if (const auto need = unmet_need(role, column, table_, mapping_); !need.empty()) {
      throw ConfigError("column \"{}\" of table {} is {}, but columns.{} needs {}", column.name,
                        table_.name.text(), column.type, name_of(role), need);
    }
    layout_.columns[role] = column;
  }

  // A column that the relay writes must have no other role.
  bool is_taken_from(Role role, const Column& column) const {
    return role >= Role::published_at &&
           std::ranges::any_of(layout_.columns, [&](const auto& taken) { return taken.second == column; });
  }

  const Column* find_named(Role role, std::string_view names, bool must_fit = true) const {
    for (const auto name : split(names, ' ')) {
      const auto fits = [&](const Column& column) {
        return !name.empty() && squeezed(column.name) == name && !is_taken_from(role, column) &&
               (!must_fit || unmet_need(role, column, table_, mapping_).empty());
      };
      if (std::ranges::count_if(table_.columns, fits) == 1)
        return &*std::ranges::find_if(table_.columns, fits);
    }
    return nullptr;
  }

  void take_order() {
    const Column* id = layout_.find(Role::id);
    const auto sequence = std::ranges::find_if(table_.columns, &Column::is_sequence);
    const Column* order = id != nullptr && id->is_sequence   ? id
                          : sequence != table_.columns.end() ? &*sequence
                                                             : layout_.find(Role::created_at);
    if (order == nullptr && id != nullptr && id->kind == Kind::integer) order = id;
    if (order != nullptr) layout_.columns[Role::order] = *order;
  }

  std::vector<Role> needed_but_open() const {
    std::vector<Role> open;
    const auto need = [&](Role role, bool is_needed) {
      if (is_needed && layout_.find(role) == nullptr) open.push_back(role);
    };
    need(Role::id, true);
    need(Role::topic, !mapping_.default_topic);
    // The key is needed unless the user has mapped it to no column, because events with no key are unordered.
    need(Role::key, is_open(Role::key));
    need(Role::payload, true);
    need(Role::order, marks_);
    need(Role::published, marks_ && mapping_.unpublished_value);
    need(Role::published_at, marks_ && !mapping_.deletes && !mapping_.unpublished_value &&
                                 layout_.find(Role::published) == nullptr);
    return open;
  }

  std::string mapping_to_paste(const std::vector<Role>& open) const {
    std::vector<std::string> entries;
    for (const RoleNames& names : all_roles) {
      const Column* column = layout_.find(names.role);
      if (column == nullptr) column = find_named(names.role, names.guesses, names.role != Role::published);
      const bool has_flag =
          names.role == Role::published_at &&
          find_named(Role::published, all_roles[static_cast<int>(Role::published)].guesses, false) != nullptr;
      if (column == nullptr && (std::ranges::count(open, names.role) == 0 || has_flag)) continue;
      append_json_string(entries.emplace_back(fmt::format("{} = ", names.setting)),
                         column != nullptr ? column->name : "?");
    }
    return fmt::format("columns = {{ {} }}", fmt::join(entries, ", "));
  }

  [[noreturn]] void refuse_as_ambiguous(const std::vector<Role>& open) const {
    std::vector<std::string_view> roles;
    std::string other_ways;
    for (const Role role : open) {
      roles.push_back(name_of(role));
      if (role == Role::topic) other_ways += " With no topic column, set default_topic.";
      if (role == Role::key) other_ways += " For unordered events, set key = \"\".";
      if (role != Role::published_at) continue;
      other_ways +=
          " With nothing that marks a row as published, set after_publish = \"delete\" or, on PostgreSQL, "
          "use "
          "--mode cdc.";
    }
    throw ConfigError(
        "cannot tell which column of table {} is: {}. It has: {}.{} Check this mapping and paste it into the "
        "config, or give each part as --column ROLE=NAME: {}",
        table_.name.text(), fmt::join(roles, ", "), column_list(), other_ways, mapping_to_paste(open));
  }

  // Refuses a mark that cannot be null, and a likely mark that the mapping ignores. Either mistake would be
  // silent: no row sent, or the table's history sent again and deleted.
  void require_usable_marker() const {
    if (layout_.find(Role::published) != nullptr) return;
    if (const Column* time = layout_.find(Role::published_at)) {
      if (time->is_nullable) return;
      throw ConfigError(
          "column \"{}\" of table {} is NOT NULL, so no row would count as unpublished; let it be null, or "
          "give --column published_at= if it is not the mark",
          time->name, table_.name.text());
    }
    for (const Role role : {Role::published_at, Role::published}) {
      const RoleNames& names = all_roles[static_cast<std::size_t>(role)];
      const Column* column = find_named(role, names.guesses, false);
      if (column == nullptr || !is_open(role)) continue;
      throw ConfigError(
          "every row of table {0} would be sent and deleted, but \"{1}\" may say that some are published; "
          "give --column {2}={1}, or --column {2}= if it does not",
          table_.name.text(), column->name, names.setting);
    }
  }

  void take_row_key() {
    for (const auto& name : table_.unique_key) layout_.row_key.push_back(mapped(name, "the primary key"));
    const Column& id = layout_.columns.at(Role::id);
    if (layout_.row_key.empty() && (id.is_sequence || id.kind == Kind::uuid)) layout_.row_key = {id};
    if (layout_.row_key.empty()) {
      throw ConfigError(
          "table {} has no primary key, so one row cannot be marked apart from another; add one",
          table_.name.text());
    }
    for (auto written = layout_.columns.lower_bound(Role::published_at); written != layout_.columns.end();
         ++written) {
      const Column& column = written->second;
      const auto uses =
          std::ranges::count_if(layout_.columns, [&](const auto& c) { return c.second == column; });
      if (uses == 1 && std::ranges::count(layout_.row_key, column) == 0) continue;
      throw ConfigError(
          "the relay writes to columns.{}, so \"{}\" of table {} can have no other role or be in "
          "the primary key",
          name_of(written->first), column.name, table_.name.text());
    }
  }

  const Description& table_;
  const Mapping& mapping_;
  bool marks_;
  std::vector<std::string> names_;
  Layout layout_;
};

}  // namespace

const Column* Layout::find(Role role) const {
  const auto found = columns.find(role);
  return found == columns.end() ? nullptr : &found->second;
}

std::string_view Layout::content_type() const {
  return columns.at(Role::payload).kind == Kind::binary ? "application/octet-stream" : "application/json";
}

Layout resolve(const Description& table, const Mapping& mapping, Reading reading) {
  return Resolver(table, mapping, reading).resolve();
}

std::string_view name_of(Role role) { return all_roles[static_cast<std::size_t>(role)].setting; }

const std::string* match_name(std::string_view name, const std::vector<std::string>& candidates) {
  if (const auto exact = std::ranges::find(candidates, name); exact != candidates.end()) return &*exact;
  const auto is_alike = [lower = lowercase(name)](const std::string& other) {
    return lowercase(other) == lower;
  };
  return std::ranges::count_if(candidates, is_alike) == 1 ? &*std::ranges::find_if(candidates, is_alike)
                                                          : nullptr;
}

}  // namespace outferry::table
