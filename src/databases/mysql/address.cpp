#include "databases/mysql/address.hpp"

#include <errmsg.h>
#include <mysqld_error.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/host.hpp"
#include "support/text.hpp"

namespace outferry::mysql {
namespace {

constexpr int default_port = 3306;
constexpr unsigned connect_timeout_seconds = 5;

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

// Tells a link lost during the handshake from a refused certificate by the error's text, since the client
// library has one code for both.
bool is_lost_link(std::string_view tls_error) {
  return contains_any(tls_error, {"unexpected eof", "Connection reset", "Broken pipe", "timed out"});
}

}  // namespace

Address::Address(std::string_view url) {
  Options options;
  url_ = parse_url(url, default_port, options);
  if (url_.path.empty())
    throw ConfigError("the URL names no database; write mysql://user@host:port/database");
  socket_ = options.text("socket").value_or("");
  const bool is_remote = socket_.empty() && !std::ranges::all_of(url_.hosts, [](const auto& host) {
                           return is_loopback(host.host);
                         });
  const bool has_files = options.has("ca_file") || options.has("cert_file");
  uses_tls_ = options.boolean("tls").value_or(is_remote || has_files);
  if (has_files && !uses_tls_) options.refuse("tls", "cannot be off beside ca_file or cert_file");
  tls_ = TlsFiles::take(options, true);
  options.refuse_unknown();
}

void Address::configure(MYSQL* connection) const {
  const unsigned protocol = socket_.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  const unsigned serves_local_files = 0;
  const my_bool tls = uses_tls_ ? 1 : 0;
  mysql_options(connection, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &connect_timeout_seconds);
  mysql_options(connection, MYSQL_OPT_LOCAL_INFILE, &serves_local_files);
  mysql_options(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options4(connection, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "outferry");
  if (uses_tls_) {
    mysql_ssl_set(connection, or_null(tls_.key_file), or_null(tls_.cert_file), or_null(tls_.ca_file), nullptr,
                  nullptr);
  }
  mysql_options(connection, MYSQL_OPT_SSL_ENFORCE, &tls);
  // Verification also refuses a server that offers no TLS, before any password is sent.
  mysql_options(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &tls);
}

MysqlConnection Address::connect(const HostPort& host) const {
  MysqlConnection connection(mysql_init(nullptr));
  if (!connection) throw std::bad_alloc();
  configure(connection.get());
  if (mysql_real_connect(connection.get(), socket_.empty() ? host.host.c_str() : "localhost",
                         url_.user ? url_.user->c_str() : nullptr,
                         url_.password ? url_.password->c_str() : nullptr, url_.path.c_str(), host.port,
                         or_null(socket_), CLIENT_MULTI_STATEMENTS) == nullptr) {
    fail(connection.get());
  }
  return connection;
}

void Address::fail(MYSQL* connection) const {
  const char* cause = mysql_error(connection);
  switch (mysql_errno(connection)) {
    case CR_SSL_CONNECTION_ERROR:
      if (is_lost_link(cause)) throw Error("cannot reach {}: {}", describe(), cause);
      throw ConfigError(
          "{}: {}; the certificate is verified against ?ca_file=, and ?tls=off suits a server without TLS",
          describe(), cause);
    case CR_CONNECTION_ERROR:
    case CR_CONN_HOST_ERROR:
    case CR_UNKNOWN_HOST:
    case CR_IPSOCK_ERROR:
    case CR_SERVER_GONE_ERROR:
    case CR_SERVER_LOST:
    case CR_SERVER_HANDSHAKE_ERR:
    case ER_CON_COUNT_ERROR:
    case ER_TOO_MANY_USER_CONNECTIONS:
    case ER_USER_LIMIT_REACHED:
    case ER_SERVER_SHUTDOWN:
      throw Error("cannot reach {}: {}", describe(), cause);
    default:
      throw ConfigError("{} refused us: {}; check the user, password, database and TLS settings in the URL",
                        describe(), cause);
  }
}

}  // namespace outferry::mysql
