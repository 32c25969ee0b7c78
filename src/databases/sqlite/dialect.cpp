#include "databases/sqlite/dialect.hpp"

namespace outferry::sqlite {
namespace {

using dsn::honoured;
using dsn::ignored;
using dsn::refused;

constexpr dsn::Rule parameter_rules[] = {
    honoured("DataSource Filename", "path"),

    refused("Password HexPassword key hexkey textkey cipher* kdf_iter _pragma_key _pragma_cipher* _auth*",
            "outferry opens no encrypted or password-protected database"),
    refused("mode", "outferry needs a file that it can write", "rw rwc ReadWrite ReadWriteCreate"),
    refused("ReadOnly query_only immutable", "outferry records its progress in the database", "false"),
    refused("open_mode", "outferry opens the file for reading and writing", "2 6"),
    refused("vfs nolock",
            "outferry must lock the file in the same way as the application, which is SQLite's usual",
            "unix false"),

    // Pools and timeouts
    ignored(
        "pool Pooling connection_limit MaxPoolSize max_connections max_connection_lifetime "
        "max_idle_connection_lifetime checkout_timeout idle_timeout reaping_frequency timeout busy_timeout "
        "DefaultTimeout CommandTimeout socket_timeout"),
    // Pragmas of the application's own connections
    ignored("cache shared_cache cache_size journal journal_mode journal_size_limit synchronous sync "
            "foreign_keys fk defer_foreign_keys defer_fk recursive_triggers rt case_sensitive_like cslike "
            "ignore_check_constraints auto_vacuum vacuum locking locking_mode temp_store mmap_size page_size "
            "wal_autocheckpoint encoding"),
    refused("secure_delete", "outferry's deletions follow the default of the SQLite library", "false"),
    // How a driver starts transactions and converts values
    ignored(
        "uri check_same_thread detect_types isolation_level cached_statements txlock transaction_mode mutex "
        "loc time_format date_class date_precision date_string_format DateTimeFormat DateTimeKind BinaryGUID "
        "Version New Compress FailIfMissing UseUTF16Encoding stmt_cache_size x-migrations-*"),
};

}  // namespace

const dsn::Dialect& url_dialect() {
  static const dsn::Dialect instance{.name = "SQLite",
                                     .schemes = {"sqlite", "sqlite3", "file"},
                                     .urls = dsn::Dialect::Urls::file,
                                     .rules = {std::begin(parameter_rules), std::end(parameter_rules)},
                                     .hints = {"", "DataSource Filename", ""}};
  return instance;
}

}  // namespace outferry::sqlite
