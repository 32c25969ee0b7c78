#include "databases/dsn/url_syntax.hpp"

#include <algorithm>

#include "databases/dsn/endpoints.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::dsn {
namespace {

constexpr auto nowhere = std::string_view::npos;

[[noreturn]] void refuse_url(std::string_view cause) {
  throw ConfigError(
      "cannot read the URL ({}); write scheme://user:password@host:port/database, and percent-encode special "
      "characters in the password",
      cause);
}

// The password is put first, so that the parameter after it is never one that the user named.
std::vector<Parameter> split_login(std::string_view login, Escapes escapes) {
  std::vector<Parameter> parameters;
  const auto colon = login.find(':');
  if (colon != nowhere) parameters.push_back({"password", unescape(login.substr(colon + 1), escapes)});
  parameters.push_back({"user", unescape(login.substr(0, colon), escapes)});
  return parameters;
}

// Adds what "/database?query" holds. Either part may be missing.
void add_path_and_query(std::vector<Parameter>& parameters, std::string_view tail, const UrlStyle& style) {
  const auto question = std::min(tail.find('?'), tail.size());
  const auto path = tail.substr(0, question);
  if (path.find('@') != nowhere) refuse_url("an @ after the host");
  if (path.size() > 1) parameters.push_back({"database", unescape(path.substr(1), style.before_query)});
  bool follows_host = false;
  for (Parameter& parameter : split_query(tail.substr(std::min(question + 1, tail.size())), style.in_query)) {
    // SQLAlchemy lists several hosts as ?host=a:1&host=b:2.
    const bool is_host = parameter.name == "host" && std::ranges::count(parameter.value, ':') == 1;
    if (is_host && follows_host) {
      (parameters.back().value += ',') += parameter.value;
    } else {
      parameters.push_back(std::move(parameter));
    }
    follows_host = is_host;
  }
}

// The first @, if it belongs to a login. As in libpq, a password may have a bare ? or # in it.
std::size_t find_login_mark(std::string_view text, const UrlStyle& style) {
  const auto at = text.find('@');
  const auto before = text.substr(0, at);
  const auto slash = before.find('/');
  if (slash != nowhere && !(style.has_slashes_in_password && before.find(':') < slash)) return nowhere;
  const auto query = lowercase(before.substr(std::min(before.find('?'), before.size())));
  return contains_any(query, {"user=", "password="}) ? nowhere : at;
}

}  // namespace

std::string unescape(std::string_view text, Escapes escapes) {
  if (escapes == Escapes::none) return std::string(text);
  std::string typed(text);
  if (escapes == Escapes::form) std::ranges::replace(typed, '+', ' ');
  auto plain = percent_decode(typed);
  // Each whole escape is two bytes longer than what it stands for.
  if (escapes == Escapes::strict &&
      std::ssize(typed) - std::ssize(plain) != 2 * std::ranges::count(typed, '%'))
    refuse_url("a % without two hex digits");
  if (plain.find('\0') != nowhere) refuse_url("a zero byte");
  return plain;
}

std::vector<Parameter> split_query(std::string_view query, Escapes escapes) {
  std::vector<Parameter> parameters;
  for (auto pair : split(query, '&')) {
    // A URL that was copied from XML has &amp; between its parameters.
    if (pair.starts_with("amp;")) pair.remove_prefix(4);
    if (pair.empty()) continue;
    const auto equals = pair.find('=');
    parameters.push_back({unescape(pair.substr(0, equals), escapes),
                          equals == nowhere ? "true" : unescape(pair.substr(equals + 1), escapes),
                          equals == nowhere});
  }
  return parameters;
}

std::vector<Parameter> split_url(std::string_view text, const UrlStyle& style) {
  const auto mark = find_login_mark(text, style);
  const auto end = std::min(text.find_first_of("/?", mark == nowhere ? 0 : mark), text.size());
  auto hosts = text.substr(0, end);
  std::vector<Parameter> parameters;
  if (mark != nowhere) {
    // A user's name may have a bare @ in it, as Azure's once did.
    const auto login = hosts.substr(0, hosts.rfind('@'));
    if (login.find('@', login.find(':')) != nowhere) refuse_url("an @ in the password");
    parameters = split_login(login, style.before_query);
    hosts.remove_prefix(login.size() + 1);
  }
  // The port is split off first, because a socket's path is escaped, and may have colons in it.
  auto endpoints = split_endpoints(hosts, "");
  for (Endpoint& endpoint : endpoints) endpoint.host = unescape(endpoint.host, style.before_query);
  parameters.push_back({"host", join_endpoints(endpoints, &Endpoint::host)});
  parameters.push_back({"port", join_endpoints(endpoints, &Endpoint::port)});
  add_path_and_query(parameters, text.substr(end), style);
  // With a bare @ further on, all that came before may be a login.
  if (text.find('@', end) != nowhere) {
    for (Parameter& parameter : parameters)
      parameter.may_be_secret |= !contains_any(text, {"?user=", "&user="});
  }
  return parameters;
}

std::optional<std::vector<Parameter>> split_go_dsn(std::string_view text, bool may_lack_address) {
  // No user's name has these in it, while other syntaxes have one before any password.
  const auto user = text.substr(0, text.find_first_of(":@("));
  if (user.find_first_of("=/") != nowhere) return std::nullopt;

  // Each @ is tried from the last one back, and then the start of a DSN that has no login.
  for (auto at = text.rfind('@');; at = at == 0 ? nowhere : text.rfind('@', at - 1)) {
    const auto after = at == nowhere ? text : text.substr(at + 1);
    const auto network = after.substr(0, after.find_first_of("(/"));
    auto tail = after.substr(network.size());
    const bool is_known = network == "tcp" || network == "tcp4" || network == "tcp6" || network == "unix";
    const auto close = tail.starts_with('(') ? tail.find(")/") : nowhere;
    const bool is_bare = may_lack_address && at != nowhere && tail.starts_with('/');
    if (close != nowhere ? is_known : is_bare && (is_known || network.empty())) {
      auto parameters = split_login(text.substr(0, at == nowhere ? 0 : at), Escapes::none);
      if (close != nowhere) {
        parameters.push_back({network == "unix" ? "socket" : "host", std::string(tail.substr(1, close - 1))});
        tail.remove_prefix(close + 1);
      }
      add_path_and_query(parameters, tail, {Escapes::lenient, Escapes::form});
      return parameters;
    }
    if (at == nowhere) return std::nullopt;
  }
}

}  // namespace outferry::dsn
