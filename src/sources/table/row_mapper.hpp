#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/event.hpp"
#include "sources/table/layout.hpp"
#include "support/json_object.hpp"

// The one place where a row of a user's table becomes an event, whether the row was polled or came from the
// log.
namespace outferry::table {

// A column's value in the form that every reader gives: the bytes themselves for a binary column, "true" or
// "false" for a boolean, and otherwise the database's text without padding. Empty for a null.
using Value = std::optional<std::string_view>;

// A row's values by their roles. A role that has no column is null.
struct RowValues {
  Value id;
  Value topic;
  Value key;
  Value type;
  Value content_type;
  Value headers;
  Value payload;
  Timestamp created_at;               // the reader supplies a time if the row has none
  std::vector<Value> header_columns;  // in the order of Layout::header_columns
};

// Headers that the layout does not describe. They come before and after those of Layout::header_columns, and
// the row's own headers come last.
struct MoreHeaders {
  JsonObject before;
  JsonObject after;
};

// Maps a row to a record, whose text is copied into the batch. Nothing is validated here: routing reports
// what cannot be sent.
Record map_row(const Layout& layout, const RowValues& row, Batch& owner, MoreHeaders more = {});

// Makes the record of a row with a value that does not decode one that is never sent. Its id and key stay.
void make_undecodable(Record& record);

}  // namespace outferry::table
