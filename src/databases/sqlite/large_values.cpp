#include "databases/sqlite/large_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "support/handle.hpp"
#include "support/text.hpp"

namespace outferry::sqlite {
namespace {

void close_blob(void* blob) { sqlite3_blob_close(static_cast<sqlite3_blob*>(blob)); }

// Opens the value that a function's first three arguments name: a table, a column and a rowid. The statement
// keeps the handle, since moving one to another row costs far less than opening one. Returns null after
// setting the function's result.
sqlite3_blob* open_value(sqlite3_context* call, sqlite3_value** arguments) {
  const sqlite3_int64 rowid = sqlite3_value_int64(arguments[2]);
  auto* blob = static_cast<sqlite3_blob*>(sqlite3_get_auxdata(call, 0));
  if (blob != nullptr && sqlite3_blob_reopen(blob, rowid) == SQLITE_OK) return blob;
  const auto text = [&](int index) {
    return reinterpret_cast<const char*>(sqlite3_value_text(arguments[index]));
  };
  int code = SQLITE_NOMEM;
  if (text(0) != nullptr && text(1) != nullptr)
    code = sqlite3_blob_open(sqlite3_context_db_handle(call), "main", text(0), text(1), rowid, 0, &blob);
  if (code != SQLITE_OK) {
    // A value that cannot be opened is a column's default, which the row does not store. The result is null.
    if (code != SQLITE_ERROR) sqlite3_result_error_code(call, code);
    return nullptr;
  }
  sqlite3_set_auxdata(call, 0, blob, close_blob);
  if (sqlite3_get_auxdata(call, 0) == blob) return blob;
  sqlite3_result_error_nomem(call);
  return nullptr;
}

void stored_size(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
  if (sqlite3_blob* blob = open_value(call, arguments)) sqlite3_result_int(call, sqlite3_blob_bytes(blob));
}

void stored_bytes(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
  sqlite3_blob* blob = open_value(call, arguments);
  if (blob == nullptr) return;
  const int offset = std::min(sqlite3_value_int(arguments[3]), sqlite3_blob_bytes(blob));
  const int size = std::min(sqlite3_value_int(arguments[4]), sqlite3_blob_bytes(blob) - offset);
  Handle<void, sqlite3_free> bytes(sqlite3_malloc(size + 1));
  if (!bytes) return sqlite3_result_error_nomem(call);
  const int code = sqlite3_blob_read(blob, bytes.get(), size, offset);
  if (code != SQLITE_OK) return sqlite3_result_error_code(call, code);
  sqlite3_result_blob(call, bytes.release(), size, sqlite3_free);
}

std::string arguments_for(StoredValue value) {
  return fmt::format("{}, {}, _rowid_", enclosed(value.table, '\''), enclosed(value.column, '\''));
}

}  // namespace

int add_large_value_functions(sqlite3* connection) {
  const auto add = [&](const char* name, int arguments, auto* function) {
    return sqlite3_create_function(connection, name, arguments, SQLITE_UTF8 | SQLITE_DIRECTONLY, nullptr,
                                   function, nullptr, nullptr);
  };
  const int code = add("outferry_size", 3, stored_size);
  return code != SQLITE_OK ? code : add("outferry_bytes", 5, stored_bytes);
}

// typeof() loads no value, and length() loads no blob.
std::string size_of(StoredValue value) {
  return fmt::format("coalesce(CASE typeof({0}) WHEN 'text' THEN outferry_size({1}) END, length({0}), 0)",
                     enclosed(value.column, '"'), arguments_for(value));
}

std::string bytes_at(StoredValue value, std::int64_t offset, std::int64_t size) {
  return fmt::format("coalesce(outferry_bytes({1}, {2}, {3}), substr(CAST({0} AS BLOB), {2} + 1, {3}))",
                     enclosed(value.column, '"'), arguments_for(value), offset, size);
}

}  // namespace outferry::sqlite
