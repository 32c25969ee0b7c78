#include "databases/mysql/dialect.hpp"

#include "databases/dsn/tls_mode.hpp"

namespace outferry::mysql {
namespace {

using dsn::honoured;
using dsn::ignored;
using dsn::ignored_unless;
using dsn::refused;
using dsn::tls_target;

constexpr std::string_view convert_to_pem =
    "convert it to PEM, and name the files with ca_file, cert_file and key_file";

constexpr dsn::Rule parameter_rules[] = {
    honoured("host Server DataSource Address Addr NetworkAddress", "host"),
    honoured("port", "port"),
    honoured("database dbname db InitialCatalog", "database"),
    honoured("user Username UserId Uid", "user"),
    honoured("password passwd Pwd", "password"),
    honoured("aws_iam", "aws_iam", "true false=-"),
    honoured("wrapperPlugins", "aws_iam", "iam=true"),
    honoured("aws_region iamRegion", "aws_region"),
    honoured("socket unix_socket socketPath localSocket", "socket"),
    honoured("Protocol ConnectionProtocol", "protocol", "tcp|socket|sockets=- unix|UnixSocket=-"),

    honoured("tls", tls_target, "on=on off=disable skip-verify=require preferred=prefer"),
    honoured("ssl-mode", tls_target,
             "DISABLED|disable|none|false=disable PREFERRED|prefer=prefer REQUIRED|require|trust=require "
             "VERIFY_CA=verify-ca VERIFY_IDENTITY|verify-full|true=verify-full"),
    // MySQL's JDBC driver verifies nothing unless it is told to, while MariaDB's does.
    honoured("useSSL", tls_target, "true=on false=disable").in("jdbc:mariadb"),
    honoured("useSSL", tls_target, "true=require false=disable"),
    honoured("ssl", tls_target,
             R"(true|{"rejectUnauthorized":true}=on false=disable {"rejectUnauthorized":false}=require)"),
    honoured("requireSSL", tls_target, "true=require false=-"),
    honoured("ssl_disabled", tls_target, "true=disable false=-"),
    honoured("sslaccept", tls_target, "strict=verify-full accept_invalid_certs=require"),
    honoured("verifyServerCertificate ssl_verify_cert", tls_target, "true=check-ca false=check-none"),
    honoured("ssl_verify_identity ssl_check_hostname ssl-verify-server-cert sslverify", tls_target,
             "true=check-full false=check-none"),
    honoured("trustServerCertificate", tls_target, "true=check-none false=check-full"),
    honoured("disableSslHostnameVerification", tls_target, "true=check-ca false=check-full"),
    honoured("ca_file ssl-ca CACertificateFile serverSslCert", "ca_file"),
    honoured("cert_file ssl-cert", "cert_file"),
    honoured("key_file ssl-key", "key_file"),
    honoured("tls-version tlsVersions enabledTLSProtocols enabledSslProtocolSuites", "tls_versions",
             "TLSv1.2|TLS1.2|Tls12=TLSv1.2 TLSv1.3|TLS1.3|Tls13=TLSv1.3 "
             "TLSv1.2,TLSv1.3|TLSv1.3,TLSv1.2|TLS1.2,TLS1.3|Tls12,Tls13|TLSv1,TLSv1.1,TLSv1.2|"
             "TLSv1,TLSv1.1,TLSv1.2,TLSv1.3=TLSv1.2,TLSv1.3"),

    refused("sslidentity sslpassword ssl_key_password CertificateFile CertificatePassword "
            "CertificateStoreLocation CertificateThumbprint trustCertificateKeyStore* "
            "clientCertificateKeyStore* trustStore* keyStore* keyPassword",
            convert_to_pem, "none"),
    refused("ssl-capath", "put the authorities in one file, and name it with ca_file"),
    refused("fallbackToSystemTrustStore", "name the authority with ca_file instead", "true"),
    refused("ssl-crl ssl-crlpath", "outferry checks no revocation list on MySQL"),
    refused("ssl-cipher tls-ciphersuites enabledSSLCipherSuites", "limit the ciphers on the server instead"),
    refused("serverRSAPublicKeyFile server-public-key-path serverPubKey",
            "outferry pins no RSA key, so remove it and use verified TLS"),
    refused("allowPublicKeyRetrieval get-server-public-key allowCleartextPasswords allowNativePasswords "
            "allowOldPasswords enable-cleartext-plugin",
            "the server chooses how outferry logs in, so remove it and use verified TLS", "true"),
    refused("auth_plugin defaultAuthenticationPlugin authenticationPlugins disabledAuthenticationPlugins "
            "restrictedAuth credentialType ServerSPN servicePrincipalName",
            "the server chooses how outferry logs in, so remove it and give a password",
            "mysql_native_password caching_sha2_password"),
    refused("socketFactory cloudSqlInstance enableIamAuth socksProxy* pipe PipeName",
            "connect to the server's own address or through a local proxy"),
    refused("read_default_file read_default_group default_file default_group",
            "outferry reads no option file, so put its settings in the URL"),
    refused("IntegratedSecurity", "give a user and a password", "false"),
    refused("readOnly", "outferry records its progress in the database", "false"),

    // Pools and balancing
    ignored("pool Pooling connection_limit max_connection_lifetime max_idle_connection_lifetime MinPoolSize "
            "MaxPoolSize MinimumPoolSize MaximumPoolSize ConnectionLifetime ConnectionReset "
            "DeferConnectionReset ConnectionIdle* DnsCheckInterval AutoEnlist UseXaTransactions maxIdleTime "
            "registerJmxPool useResetConnection checkout_timeout idle_timeout reaping_frequency max_overflow "
            "max_connections min_connections waitForConnections queueLimit reconnect autoReconnect* "
            "maxReconnects initialTimeout retriesAllDown failOverReadOnly rejectReadOnly checkConnLiveness "
            "LoadBalance* ServerRedirectionMode permitRedirect prefer_socket max_age conn_max_age "
            "conn_health_checks"),
    // Timeouts, for which outferry has its own
    ignored(
        "timeout connect_timeout ConnectionTimeout socket_timeout read_timeout write_timeout wait_timeout "
        "CommandTimeout DefaultCommandTimeout CancellationTimeout Keepalive tcpKeep* tcpNoDelay "
        "Interactive InteractiveSession interactiveClient"),
    // The session's settings, which outferry sets for itself
    ignored("charset CharacterSet characterEncoding characterSetResults encoding useUnicode collation "
            "connectionCollation autocommit sql_mode strict time_zone serverTimezone connectionTimeZone "
            "forceConnectionTimeZoneToSession transaction_isolation tx_isolation max_execution_time "
            "max_statement_time group_concat_max_len sql_safe_updates NoBackslashEscapes ApplicationName "
            "program_name connectionAttributes foreign_key_checks unique_checks"),
    ignored_unless("sessionVariables init_command initSql", "role",
                   "outferry sets no role, so make it the user's default role"),
    // Permissions of which outferry makes no use
    ignored(
        "allowMultiQueries multiStatements multipleStatements AllowUserVariables allowAllFiles local_infile "
        "allowLoadLocalInfile* allowLocalInfile allowUrlInLocalInfile autoDeserialize "
        "allowFallbackToPlaintext createDatabaseIfNotExist SkipCertificateRevocationCheck"),
    // How a driver prepares statements, converts values, buffers and logs
    ignored(
        "parseTime loc timeTruncate interpolateParams columnsWithAlias clientFoundRows UseAffectedRows "
        "compress UseCompression maxAllowedPacket binary_prefix client_flag use_pure buffered "
        "raise_on_warnings statement_cache_size prepared_statements advisory_locks serverVersion "
        "cachePrepStmts prepStmtCache* useServerPrepStmts cacheCallableStmts cacheResultSetMetadata "
        "cacheServerConfiguration rewriteBatchedStatements useBulkStmts* useCursorFetch defaultFetchSize "
        "useLocalSessionState useLocalTransactionState elideSetAutoCommits maintainTimeStats "
        "alwaysSendSetIsolation useLegacyDatetimeCode useJDBCCompliantTimezoneShift useTimezone "
        "preserveInstants sendFractionalSeconds* zeroDateTimeBehavior tinyInt1isBit yearIsDateType "
        "transformedBitIsBoolean jdbcCompliantTruncation nullCatalogMeansCurrent nullDatabaseMeansCurrent "
        "nullNamePatternMatchesAll databaseTerm useInformationSchema useMysqlMetadata permitMysqlScheme "
        "useOldAliasMetadataBehavior noAccessToProcedureBodies pinGlobalTxToPhysicalConnection logger "
        "logSlowQueries profileSQL dumpQueriesOnException AllowZeroDateTime ConvertZeroDateTime "
        "DateTimeKind GuidFormat OldGuids TreatTinyAsBoolean IgnorePrepare IgnoreCommandTransaction "
        "Pipelining PersistSecurityInfo dateStrings supportBigNumbers bigNumberStrings x-migrations-* "
        "useConfigs emptyStringsConvertToZero padCharsWithSpace generateSimpleParameterMetadata "
        "useReadAheadInput gatherPerfMetrics maxQuerySizeToLog slowQueryThresholdMillis explainSlowQueries "
        "includeInnodbStatusInDeadlockExceptions CheckParameters UseProcedureBodies Logging "
        "RespectBinaryFlags "
        "migrations_paths database_tasks schema_dump"),
};

}  // namespace

const dsn::Dialect& url_dialect() {
  // Never destroyed: a thread may still connect while the program exits.
  static const auto* const instance = new dsn::Dialect{
      .name = "MySQL",
      .schemes = {"mysql", "mariadb", "mysql2", "trilogy"},
      .urls = dsn::Dialect::Urls::generic,
      .own_syntax = dsn::Syntax::go,
      .rules = {std::begin(parameter_rules), std::end(parameter_rules)},
      .hints = {
          "Port=3306 Port=3307 Port=6033 SslMode=None SslMode=Disabled SslMode=Preferred SslMode=Required",
          "Uid Pwd User", "Server"}};
  return *instance;
}

}  // namespace outferry::mysql
