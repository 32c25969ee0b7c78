#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "sources/table/description.hpp"

// What a column of a user's table can mean, and which names and types go with each meaning.
namespace outferry::table {

// The relay writes to the columns of the roles from published_at on.
enum class Role : std::uint8_t {
  id,
  topic,
  key,
  type,
  payload,
  headers,
  content_type,
  created_at,
  order,
  due_at,        // the row waits until then
  abandoned_at,  // if it is not null, the row is never sent
  published_at,
  published,  // a flag or a status; where there is one, it alone says which rows are published
  attempts,
  last_error,
};

inline bool is_written(Role role) { return role >= Role::published_at; }

// How the rows are found. A reader that marks rows needs columns that tell the unpublished rows and their
// order. A reader of the database's log needs neither.
enum class Reading : std::uint8_t { marking, log };

// The lists are of squeezed() names between blanks, the most likely first.
struct RoleNames {
  Role role;
  std::string_view setting;  // after "columns."
  std::string_view usual;    // taken without asking
  std::string_view guesses;  // only ever suggested
};

std::span<const RoleNames> all_roles();
const RoleNames& names_of(Role role);
inline std::string_view name_of(Role role) { return names_of(role).setting; }

// Describes the types that the role takes, if the column has none of them. Empty if the column fits.
std::string_view unmet_need(Role role, const Column& column, const Description& table, Reading reading);

// Whether the column is named as a status is, which may have more values than two.
bool is_named_as_status(const Column& column);

}  // namespace outferry::table
