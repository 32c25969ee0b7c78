#include "databases/sql/stored_sink.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace outferry::sql {
namespace {

constexpr std::size_t max_sink_bytes = 4000;

// Every database stores ASCII, whatever its encoding.
std::string stored_form(std::string_view sink) { return printable_ascii(sink, max_sink_bytes); }

Statement table_of_sinks(const Database& database) {
  return Statement().add(fmt::format("{{{}}}", database.sinks_table()));
}

// scheme://host,host/path. An address of another form is all path.
struct Address {
  std::string_view scheme;
  std::string hosts;
  std::string_view path;

  explicit Address(std::string_view text) : path(text) {
    const auto slashes = text.find("://");
    if (slashes == std::string_view::npos) return;
    const auto hosts_end = std::min(text.find_first_of("/?#", slashes + 3), text.size());
    scheme = text.substr(0, slashes);
    hosts = lowercase(text.substr(slashes + 3, hosts_end - slashes - 3));
    path = text.substr(hosts_end);
  }

  bool names_same_sink(const Address& other) const {
    if (scheme != other.scheme || path != other.path) return false;
    const auto ours = split(hosts, ',');
    return hosts == other.hosts || std::ranges::find_first_of(ours, split(other.hosts, ',')) != ours.end();
  }
};

}  // namespace

bool StoredSink::is_changed_by(std::string_view sink) const {
  return !current.empty() && !Address(current).names_same_sink(Address(stored_form(sink)));
}

std::optional<std::string> why_sinks_are_unreadable(const Database& database, Connection& connection) {
  const auto remedy = database.find_remedy(connection, {database.sinks_table(), "sink", "SELECT"});
  return remedy ? std::optional("a change of sink goes unnoticed; " + *remedy) : std::nullopt;
}

std::optional<std::string> why_sinks_are_unrecorded(const Database& database, Connection& connection) {
  if (auto reason = why_sinks_are_unreadable(database, connection)) return reason;
  const auto remedy = database.find_remedy(connection, {database.sinks_table(), "sink", "UPDATE"});
  return remedy ? std::optional("the sink is not recorded; " + *remedy) : std::nullopt;
}

StoredSink read_sink(const Database& database, Connection& connection, const std::string& pipeline) {
  const Raw limit{std::to_string(2 * max_sink_bytes)};
  const auto found = connection.run(
      {"SELECT substr(sink, 1, ?), substr(previous_sink, 1, ?), sink_changed_us FROM ? WHERE name = ?", limit,
       limit, table_of_sinks(database), pipeline});
  if (found.rows.empty()) return {};
  const Row row = found.rows[0];
  return {row[0].string(), row[1].string(), row[2].maybe_time()};
}

StoredSink record_sink(const Database& database, Connection& connection, const std::string& pipeline,
                       std::string_view sink) {
  StoredSink before = read_sink(database, connection, pipeline);
  if (before.current == stored_form(sink)) return before;
  Statement assignments("sink = ?", stored_form(sink));
  if (before.is_changed_by(sink)) {
    assignments.add(", previous_sink = ?, sink_changed_us = {now}", before.current);
  }
  connection.run({"UPDATE ? SET ? WHERE name = ?", table_of_sinks(database), assignments, pipeline});
  return before;
}

}  // namespace outferry::sql
