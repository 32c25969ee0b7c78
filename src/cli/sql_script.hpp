#pragma once

#include <string>
#include <string_view>
#include <vector>

// Takes apart the scripts that Schema prints. This is not a parser for other SQL: it knows only what the
// files under sql/ use, which is line comments, quotes without backslash escapes, dollar quotes, and BEGIN
// ... END. The results point into the script.
namespace outferry::cli {

// One of the files that a script was made from.
struct ScriptPart {
  std::string_view name;  // such as "001_outbox.sql" or "additions/001_sinks.sql"
  // Each has the comments that precede it, and lacks its final semicolon.
  std::vector<std::string_view> statements;
};

// Splits a script at its "-- outferry: NAME" lines. Statements before the first such line form a part that
// is called `first_name`.
std::vector<ScriptPart> split_script(std::string_view script, std::string_view first_name);

// The same statement, for a tool that ends one at any semicolon. Dollar-quoted strings become PostgreSQL's
// escape strings, with their semicolons in hex, and semicolons in comments become commas. Those in a SQLite
// trigger stay, since they have no other spelling.
std::string hide_semicolons(std::string_view statement);

}  // namespace outferry::cli
