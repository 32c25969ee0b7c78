#include "databases/postgres/common/login_failure.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "support/text.hpp"

namespace outferry::postgres {
namespace {

// PgBouncer gives this code for everything, so it tells nothing.
constexpr std::string_view protocol_violation = "08P01";

// A server's message reads "FATAL:  28P01: ...", with the first word in the server's language.
std::vector<std::string_view> sqlstates_in(std::string_view error) {
  std::vector<std::string_view> states;
  for (auto at = error.find(":  "); at != std::string_view::npos; at = error.find(":  ", at + 1)) {
    const auto rest = error.substr(at + 3);
    const auto state = rest.substr(0, rest.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    if (state.size() == 5 && rest.substr(5).starts_with(':') && state != protocol_violation)
      states.push_back(state);
  }
  return states;
}

// Authorization, an unknown database, a privilege or an unknown option, a bad value, something unsupported,
// and a database that takes no connections.
bool is_refusing_state(std::string_view state) {
  constexpr std::string_view classes[] = {"28", "3D", "42", "22", "0A", "55"};
  return std::ranges::count(classes, state.substr(0, 2)) > 0;
}

// libpq's own errors and PgBouncer's have only words, which are always English here. What they quote is left
// out, because a host may have any name.
bool has_words_of_refusal(std::string_view error) {
  std::string words;
  bool is_quoted = false;
  for (const char c : error) {
    is_quoted ^= c == '"';
    if (!is_quoted) words += c;
  }
  return contains_any(words, {"certificate",
                              "private key",
                              "does not support SSL",
                              "alert unknown ca",
                              "alert protocol version",
                              "alert handshake failure",
                              "no protocols available",
                              "no password supplied",
                              "channel binding",
                              "authentication method",
                              "authentication failed",
                              "GSSAPI",
                              "requirepeer",
                              "invalid ",
                              "could not match",
                              "could not parse",
                              "host name must be specified",
                              "service file",
                              "definition of service",
                              "hot standby",
                              "read-only",
                              "does not exist",
                              "no such database",
                              "no such user",
                              "login rejected",
                              "SSL required",
                              "unsupported startup parameter"});
}

}  // namespace

// libpq may try with and without TLS. If either try met a server that was full or starting, waiting can help.
bool is_refusal(std::string_view verbose_error) {
  const auto states = sqlstates_in(verbose_error);
  return states.empty() ? has_words_of_refusal(verbose_error)
                        : std::ranges::all_of(states, is_refusing_state);
}

}  // namespace outferry::postgres
