#include "sources/table/suggestion.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "sources/table/resolver.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

// The column that the role's guesses name. A mark's name does not tell whether it is a time or a flag, so the
// guesses for both are tried. A status is guessed only if the user has said what its values mean.
const Column* guess_column(const Resolver& resolver, Role role, const Mapping& mapping) {
  const std::string_view guesses = names_of(role).guesses;
  if (role != Role::published_at && role != Role::published) {
    const Column* column = resolver.find_fit(role, guesses);
    return column != nullptr && role == Role::abandoned_at && !column->is_nullable ? nullptr : column;
  }
  const Column* column = resolver.find_fit(role, guesses);
  if (column == nullptr && role == Role::published_at) {
    column = resolver.find_fit(role, fmt::format("published {}", names_of(Role::published).guesses));
    if (column != nullptr && !is_time(column->kind)) return nullptr;
  }
  if (column == nullptr) return nullptr;
  const bool is_usable = role == Role::published_at
                             ? column->is_nullable
                             : !is_named_as_status(*column) || !mapping.unpublished_values.empty();
  return is_usable ? column : nullptr;
}

// The user's mapping, with every column that is found or guessed.
Mapping guess_mapping(const Description& table, Mapping mapping, Reading reading) {
  for (const RoleNames& names : all_roles()) {
    const Resolver resolver(table, mapping, reading);
    if (!resolver.is_open(names.role) || (names.role == Role::due_at && reading == Reading::log)) continue;
    if (const Column* column = guess_column(resolver, names.role, mapping)) {
      mapping.columns[names.role] = column->name;
    } else if (names.role == Role::key) {
      mapping.columns[Role::key] = "";
    }
  }
  const auto found = Resolver(table, mapping, reading).layout().columns;
  for (const auto& [role, column] : found) mapping.columns[role] = column.name;
  return mapping;
}

std::string advice_on(Role missing, const Resolver& resolver) {
  if (missing == Role::topic) return " With no topic column, set default_topic.";
  if (missing == Role::key) return " For unordered events, set key = \"\".";
  if (missing != Role::published_at) return "";
  if (const Column* mark = resolver.find_likely_mark())
    return fmt::format(" If \"{}\" says which rows are published, give {}.", mark->name,
                       flags_for_mark(*mark));
  return " With nothing that marks a row as published, set after_publish = \"delete\" or, on PostgreSQL, use "
         "--mode cdc.";
}

// Only a mapping that has been resolved is offered for pasting.
std::string suggestion_for(const Description& table, const Mapping& mapping, Reading reading) try {
  const Mapping guessed = guess_mapping(table, mapping, reading);
  Resolver resolver(table, guessed, reading);
  if (!resolver.missing_roles().empty()) return "Name each column with --column ROLE=NAME";
  std::move(resolver).finish();
  std::vector<std::string> entries;
  for (const auto& [role, name] : guessed.columns)
    append_json_string(entries.emplace_back(fmt::format("{} = ", name_of(role))), name);
  return fmt::format(
      "Check this mapping and paste it into the config, or give each part as --column ROLE=NAME: columns = "
      "{{ {} }}",
      fmt::join(entries, ", "));
} catch (const ConfigError& error) {
  return fmt::format("Name each column with --column ROLE=NAME. With the likely ones, {}", error.what());
}

}  // namespace

void refuse_as_ambiguous(const Description& table, const Mapping& mapping, Reading reading) {
  const Resolver resolver(table, mapping, reading);
  std::vector<std::string_view> roles;
  std::string advice;
  for (const Role role : resolver.missing_roles()) {
    roles.push_back(name_of(role));
    advice += advice_on(role, resolver);
  }
  throw ConfigError("cannot tell which column of table {} is: {}. It has: {}.{} {}", table.name.text(),
                    fmt::join(roles, ", "), table.column_list(), advice,
                    suggestion_for(table, mapping, reading));
}

}  // namespace outferry::table
