#pragma once

#include <array>
#include <cstring>
#include <random>
#include <span>

#include "outferry/detail/driver.hpp"
#include "outferry/detail/trace.hpp"

namespace outferry::detail {

// An event's columns on MySQL and SQLite, their placeholders, and the same as arguments of PostgreSQL's
// functions.
inline constexpr const char* event_columns = "topic, `key`, payload, type, headers, id, content_type";
inline constexpr const char* event_placeholders = "?, ?, ?, ?, ?, ?, ?";
inline constexpr const char* event_arguments = "?, ?, ?::bytea, ?, ?, ?, ?";

// Straight from the device, because a seeded generator would repeat itself after fork().
inline std::string random_uuid() {
  thread_local std::random_device device;
  const std::array<std::uint32_t, 4> words{device(), device(), device(), device()};
  std::string bytes(sizeof words, '\0');
  std::memcpy(bytes.data(), words.data(), sizeof words);
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  return hex(bytes).insert(20, 1, '-').insert(16, 1, '-').insert(12, 1, '-').insert(8, 1, '-');
}

inline void append_json_string(std::string& json, const std::string& value) {
  json += '"';
  for (const char c : text("header", value).value.value_or("")) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20) {
      json.append("\\u00").append(hex({&c, 1}));
    } else {
      json += c;
    }
  }
  json += '"';
}

inline std::optional<std::string> headers_json(const Event& event) {
  Headers headers = with_trace(event.headers);
  if (event.version) headers["version"] = checked_version(std::to_string(*event.version));
  if (headers.empty()) return std::nullopt;
  std::string json;
  for (const auto& [name, value] : headers) {
    append_json_string(json += json.empty() ? '{' : ',', name);
    append_json_string(json += ':', value);
  }
  return json + '}';
}

inline std::string id_of(const Event& event) { return event.id ? *event.id : random_uuid(); }

// The values for event_columns. They point into the arguments.
inline Parameters values_of(const Event& event, const std::string& id,
                            const std::optional<std::string>& headers) {
  return {required("topic", event.topic),          maybe_text("key", event.key),  {event.payload, true},
          maybe_text("type", event.type),          maybe_text("header", headers), required("id", id),
          text("content type", event.content_type)};
}

inline Parameters row_of(Dialect dialect, const Event& event, const std::string& id,
                         const std::optional<std::string>& headers) {
  if (event.serialize && dialect == Dialect::mysql) {
    throw InvalidEvent("MySQL has no lock for serialize; lock or update the aggregate's row first");
  }
  Parameters row = values_of(event, id, headers);
  if (dialect == Dialect::postgresql) row.push_back({event.serialize ? "true" : "false"});
  return row;
}

// Writes as many rows as suit one statement, and returns how many.
inline std::size_t write_some(Driver& driver, std::span<const Parameters> rows) {
  constexpr std::size_t max_rows = 100;
  constexpr std::size_t max_bytes = 1 << 20;
  const bool is_postgresql = driver.dialect() == Dialect::postgresql;
  std::string sql =
      is_postgresql ? "VALUES " : std::string("INSERT INTO outferry_events (") + event_columns + ") VALUES ";
  const std::string row_sql = is_postgresql ? std::string("(outferry.publish(") + event_arguments + ", ?))"
                                            : std::string("(") + event_placeholders + ')';
  Parameters parameters;
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const Parameters& row : rows) {
    for (const Parameter& parameter : row) bytes += parameter.value.value_or("").size();
    if (count == max_rows || (count > 0 && bytes > max_bytes)) break;
    if (count++ > 0) sql += ", ";
    sql += row_sql;
    parameters.insert(parameters.end(), row.begin(), row.end());
  }
  driver.execute(sql, parameters);
  return count;
}

inline std::vector<std::string> write_events(Driver& driver, std::span<const Event> events) {
  std::vector<std::string> ids(events.size());
  std::vector<std::optional<std::string>> headers(events.size());
  std::vector<Parameters> rows(events.size());
  for (std::size_t i = 0; i < events.size(); ++i) {
    ids[i] = id_of(events[i]);
    headers[i] = headers_json(events[i]);
    rows[i] = row_of(driver.dialect(), events[i], ids[i], headers[i]);
  }
  for (std::span<const Parameters> rest = rows; !rest.empty();) rest = rest.subspan(write_some(driver, rest));
  return ids;
}

}  // namespace outferry::detail
