#include "databases/postgres/common/dialect.hpp"

#include "databases/dsn/tls_mode.hpp"
#include "databases/postgres/common/keywords.hpp"

namespace outferry::postgres {
namespace {

using dsn::honoured;
using dsn::ignored;
using dsn::refused;
using dsn::tls_target;

constexpr dsn::Rule parameter_rules[] = {
    honoured("host Server PGHOST", "host"),
    honoured("port PGPORT", "port"),
    honoured("unix_sock", "socket_file"),
    honoured("dbname database DB PGDBNAME", "dbname"),
    honoured("user Username UserId UID", "user"),
    honoured("password PWD PSW", "password"),
    honoured("aws_iam", "aws_iam", "true false=-"),
    honoured("wrapperPlugins", "aws_iam", "iam=true"),
    honoured("aws_region iamRegion", "aws_region"),
    honoured("application_name", "application_name"),
    honoured("search_path currentSchema schema_search_path", "search_path"),
    honoured("schema", "schema"),
    honoured("target_session_attrs TargetSessionAttributes", "target_session_attrs",
             "any read-write read-only primary standby prefer-standby prefer-primary=primary"),
    honoured("targetServerType", "target_session_attrs",
             "primary|master|preferPrimary any|preferSecondary|preferSlave=- secondary|slave=standby"),
    honoured("load_balance_hosts", "load_balance_hosts", "random disable|true|false=-"),

    honoured("sslmode", tls_target, "disable allow prefer require|no-verify verify-ca verify-full"),
    // The JDBC driver still tries TLS after ssl=false.
    honoured("ssl", tls_target, "true=on false=prefer").in("jdbc:"),
    honoured("ssl", tls_target, "disable|false allow prefer require|true|no-verify verify-ca verify-full"),
    honoured("requiressl", tls_target, "true=require false=prefer"),
    honoured("sslaccept", tls_target, "strict=check-full accept_invalid_certs=check-none"),
    honoured("TrustServerCertificate", tls_target, "true=check-none false=check-full"),
    honoured("sslfactory", tls_target,
             "org.postgresql.ssl.NonValidatingFactory=check-none "
             "org.postgresql.ssl.DefaultJavaSSLFactory=check-full org.postgresql.ssl.LibPQFactory=-"),
    honoured("sslrootcert RootCertificate", "sslrootcert"),
    honoured("sslcert SSLCertificate ClientCertificate", "sslcert"),
    honoured("sslkey ClientCertificateKey", "sslkey"),
    honoured("sslnegotiation", "sslnegotiation", "direct postgres=-"),
    honoured("sslcertmode", "sslcertmode", "disable require allow=-"),
    honoured("channel_binding", "channel_binding", "disable prefer require"),
    honoured("gssencmode GssEncryptionMode", "gssencmode", "disable prefer|allow require"),
    honoured("krbsrvname KerberosServiceName kerberosServerName", "krbsrvname"),
    honoured("require_auth", "require_auth"),

    refused("sslidentity", "convert the PKCS #12 file to PEM, and name its parts with sslcert and sslkey"),
    refused("sslinline", "put the certificates and the key in files", "false"),
    refused("CheckCertificateRevocation", "name a revocation list with sslcrl instead", "false"),
    refused("sslfactoryarg sslhostnameverifier sslpasswordcallback authenticationPluginClassName "
            "jaasApplicationName",
            "it needs Java, so use sslmode, sslrootcert, sslpassword and password instead"),
    refused("socketFactory socketFactoryArg cloudSqlInstance enableIamAuth",
            "it needs Java, so connect to the server's own address or through a local proxy"),
    refused("readOnly default_transaction_read_only", "outferry records its progress in the database",
            "false"),
    refused("role session_authorization", "log in as that role, or write options=-c%20role%3DNAME"),
    refused("IntegratedSecurity IncludeRealm useSpnego",
            "remove it, and libpq uses a Kerberos ticket if the server asks for one", "false"),

    // Pools
    ignored(
        "pool Pooling pgbouncer connection_limit max_connection_lifetime max_idle_connection_lifetime "
        "MinPoolSize MaxPoolSize MinimumPoolSize MaximumPoolSize ConnectionIdleLifetime ConnectionLifetime "
        "ConnectionPruningInterval LoadBalanceTimeout NoResetOnClose Multiplexing Enlist checkout_timeout "
        "idle_timeout reaping_frequency max_connections min_connections max_overflow reconnect supa "
        "workaround max_age conn_max_age conn_health_checks single_use_connections"),
    // Timeouts, for which outferry has its own
    ignored("timeout socket_timeout loginTimeout CommandTimeout InternalCommandTimeout CancellationTimeout "
            "cancelSignalTimeout queryTimeout statement_timeout lock_timeout transaction_timeout "
            "idle_in_transaction_session_timeout sslResponseTimeout gssResponseTimeout HostRecheckSeconds "
            "Keepalive tcpKeepAlive TcpKeepAliveTime TcpKeepAliveInterval tcpNoDelay"),
    // How a driver prepares statements, converts values, buffers and logs
    ignored(
        "encoding charset timezone DateStyle extra_float_digits stringtype unknownLength serverVersion "
        "assumeMinServerVersion ServerCompatibilityMode prepared_statements prepareThreshold "
        "preparedStatementCache* statement_cache_* description_cache_capacity default_query_exec_mode "
        "prefer_simple_protocol preferQueryMode binary_parameters binaryTransfer* MaxAutoPrepare "
        "disable_prepared_binary_result AutoPrepareMinUsages reWriteBatchedInserts* defaultRowFetchSize "
        "adaptiveFetch* autosave cleanupSavepoints escapeSyntaxCallMode readOnlyMode allowEncodingChanges "
        "useUnicode characterEncoding serverTimezone autoReconnect databaseMetadataCache* "
        "disableColumnSanitiser hideUnprivilegedObjects quoteReturningIdentifiers maxResultBuffer "
        "ReadBufferSize WriteBufferSize SocketReceiveBufferSize SocketSendBufferSize receiveBufferSize "
        "sendBufferSize ArrayNullabilityMode LoadTableComposites IncludeErrorDetail* LogParameters "
        "IncludeFailedBatchedCommand PersistSecurityInfo loggerLevel loggerFile logServerErrorDetail "
        "logUnclosedConnections min_messages advisory_locks async_fallback uselibpqcompat x-migrations-* "
        "logLevel protocolVersion groupStartupParameters UsePerfCounters EFTemplateDatabase EFAdminDatabase "
        "insert_returning migrations_paths database_tasks schema_dump"),
    // Settings of the application's own sessions, which Go's drivers and Rails pass on to the server
    ignored("IntervalStyle bytea_output client_min_messages standard_conforming_strings work_mem jit "
            "default_transaction_isolation synchronous_commit"),
};

dsn::Dialect make_url_dialect() {
  dsn::Dialect made{
      .name = "PostgreSQL",
      .schemes = {"postgres", "postgresql", "postgis", "pgsql", "pgx", "pgx5"},
      .urls = dsn::Dialect::Urls::libpq,
      .own_syntax = dsn::Syntax::keywords,
      .rules = {std::begin(parameter_rules), std::end(parameter_rules)},
      .hints = {"Port=5432 Port=5433 Port=6432 Port=6543 SslMode=Disable SslMode=Allow SslMode=Prefer "
                "SslMode=Require",
                "Username dbname", "Host"}};
  for (const auto keyword : libpq_keywords()) made.rules.push_back(honoured(keyword, keyword));
  return made;
}

}  // namespace

const dsn::Dialect& url_dialect() {
  // Never destroyed: a thread may still connect while the program exits.
  static const auto* const instance = new dsn::Dialect(make_url_dialect());
  return *instance;
}

}  // namespace outferry::postgres
