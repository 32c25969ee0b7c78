#include "databases/postgres/common/address.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "databases/postgres/common/credential_files.hpp"
#include "support/error.hpp"
#include "support/host.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace outferry::postgres {
namespace {

constexpr std::string_view url_advice =
    "write postgres://user:password@host:port/database, and percent-encode special characters in the "
    "password";

// Whether the failure is a lost link or a full server, which is no refusal even if a ping works. libpq tells
// these apart only in its text.
bool is_passing_trouble(std::string_view cause) {
  // Only the last host's error is examined. The text has one for each host tried, and a refusal is always the
  // last.
  const auto last_try = cause.rfind("connection to server ");
  if (last_try != std::string_view::npos) cause.remove_prefix(last_try);
  return contains_any(
      cause, {"server closed the connection unexpectedly", "could not receive data", "could not send",
              "SSL SYSCALL error", "unexpected eof", "timeout expired", "terminating connection",
              "too many clients", "too many connections", "remaining connection slots"});
}

Keywords parse_keywords(std::string_view url) {
  const auto colon = url.find(':');
  const auto text = lowercase(url.substr(0, colon)) + std::string(url.substr(colon));
  char* message = nullptr;
  const Handle<PQconninfoOption, PQconninfoFree> parsed(PQconninfoParse(text.c_str(), &message));
  const Handle<char, PQfreemem> owned_message(message);
  if (!parsed) {
    // The error is cut before the part that libpq quotes, which may be the password.
    const std::string_view cause = message != nullptr ? message : "out of memory";
    throw ConfigError("cannot read the database URL ({}); {}",
                      trim(cause.substr(0, cause.find_first_of(":\""))), url_advice);
  }
  Keywords keywords;
  for (const auto* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) keywords[option->keyword] = option->val;
  }
  return keywords;
}

// What libpq will use: the URL's value, or else the environment's.
std::string effective(const Keywords& keywords, const char* keyword, const char* variable) {
  if (const auto found = keywords.find(keyword); found != keywords.end()) return found->second;
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

bool is_local(std::string_view host) { return host.empty() || host.starts_with('/') || is_loopback(host); }

// Whether the server answers a ping. The ping accepts any certificate, so it must not carry the password.
// Settings that libpq will not even try count as an answer, since they too need a person.
bool answers_ping(const Keywords& keywords) {
  const auto ping = call_with(
      PQpingParams, {{"sslmode", "prefer"}, {"sslrootcert", "/nonexistent"}, {"password", "-"}}, keywords);
  return ping == PQPING_OK || ping == PQPING_NO_ATTEMPT;
}

}  // namespace

Address::Address(std::string_view url) : keywords_(parse_keywords(url)) {
  const auto hosts = effective(keywords_, "host", "PGHOST");
  const auto ports = effective(keywords_, "port", "PGPORT");
  auto name = effective(keywords_, "dbname", "PGDATABASE");
  // An @ in a host or the name, or a port that is no number, is refused: it would put a piece of an unencoded
  // password into messages.
  if ((hosts + name).find('@') != std::string::npos ||
      ports.find_first_not_of("0123456789,") != std::string::npos) {
    throw ConfigError("cannot read the host, port and database in the URL; {}", url_advice);
  }
  // With no database name, libpq connects to the database that is named after the user.
  if (name.empty() && effective(keywords_, "service", "PGSERVICE").empty()) {
    name = effective(keywords_, "user", "PGUSER");
  }
  description_ = fmt::format("postgres://{}{}{}/{}", hosts, ports.empty() ? "" : ":", ports, name);
  char separator = '?';
  for (const char* keyword : {"service", "hostaddr"}) {
    if (!keywords_.contains(keyword)) continue;
    description_ += fmt::format("{}{}={}", std::exchange(separator, '&'), keyword, keywords_[keyword]);
  }

  const auto default_to = [&](const char* keyword, const char* variable, const char* value) {
    const bool unset = effective(keywords_, keyword, variable).empty();
    if (unset) keywords_[keyword] = value;
    return unset;
  };
  default_to("connect_timeout", "PGCONNECT_TIMEOUT", "5");
  keywords_["fallback_application_name"] = "outferry";
  keywords_["client_encoding"] = "UTF8";
  if (hosts.find(',') != std::string::npos)
    default_to("target_session_attrs", "PGTARGETSESSIONATTRS", "primary");
  // TLS is verified by default for a remote host or a given sslrootcert. libpq's own default accepts any
  // certificate, or none.
  const bool is_remote =
      !std::ranges::all_of(split(hosts, ','), is_local) ||
      !std::ranges::all_of(split(effective(keywords_, "hostaddr", "PGHOSTADDR"), ','), is_local);
  if (is_remote || !effective(keywords_, "sslrootcert", "PGSSLROOTCERT").empty()) {
    chose_verification_ = default_to("sslmode", "PGSSLMODE", "verify-full");
  }
  check_credential_files(keywords_);
}

PgConnection Address::connect(const Keywords& overrides) const {
  for (bool is_first_try = true;; is_first_try = false) {
    PgConnection connection(call_with(PQconnectdbParams, overrides, keywords_));
    if (PQstatus(connection.get()) == CONNECTION_OK) {
      PQsetNoticeProcessor(
          connection.get(), [](void*, const char* notice) { log::debug("postgres: {}", trim(notice)); },
          nullptr);
      PQsetnonblocking(connection.get(), 1);
      return connection;
    }
    // A failed connection has no SQLSTATE. A server that is up and still refused us needs a person.
    const auto cause = last_error(connection.get());
    const bool asked_for_password = PQconnectionUsedPassword(connection.get()) != 0;
    const bool is_up = asked_for_password || answers_ping(keywords_);
    // One more try is made, because the server may have come up between the first try and the ping.
    if (is_up && !asked_for_password && is_first_try) continue;
    if (!is_up || is_passing_trouble(cause)) throw Error("cannot reach {}: {}", description_, cause);
    throw ConfigError("{} refused us: {}; check the user, password, database and TLS settings in the URL{}",
                      description_, cause,
                      chose_verification_
                          ? " (TLS is verified against sslrootcert unless sslmode says otherwise; "
                            "sslmode=disable suits a server without TLS)"
                          : "");
  }
}

std::string last_error(const PGconn* connection) {
  std::string line;
  for (const auto part : split(PQerrorMessage(connection), '\n')) {
    if (!trim(part).empty() && line.find(trim(part)) == std::string::npos) {
      (line += line.empty() ? "" : " ") += trim(part);
    }
  }
  return line;
}

}  // namespace outferry::postgres
