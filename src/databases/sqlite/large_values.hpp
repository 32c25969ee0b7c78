#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <string>
#include <string_view>

// SQLite runs inside the relay, and its length() and substr() load a whole text into the relay's memory. The
// expressions here reach a stored value through SQLite's blob handles, which load only what is asked for.
namespace outferry::sqlite {

// Gives a connection the SQL functions that the expressions below call. Returns SQLite's result code.
int add_large_value_functions(sqlite3* connection);

// A column of the current row. The table must have a rowid and no generated column.
struct StoredValue {
  std::string_view table;
  std::string_view column;
};

// An expression for the value's bytes, which is zero for a null.
std::string size_of(StoredValue value);
// An expression for up to `size` of the value's bytes, from `offset` on.
std::string bytes_at(StoredValue value, std::int64_t offset, std::int64_t size);

}  // namespace outferry::sqlite
