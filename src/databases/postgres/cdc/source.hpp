#pragma once

#include "databases/postgres/common/address.hpp"
#include "sources/sql/source_factory.hpp"
#include "support/setting.hpp"

// CDC, change data capture, reads events from PostgreSQL's write-ahead log through a replication slot.
namespace outferry::postgres::cdc {

// The source for --mode cdc. `address` must outlive the source.
sql::SourceFactory take_source(Options& options, const Address& address, const sql::Connect& connect);

// The settings that only this source takes.
SettingList declared_settings();
// Throws ConfigError if any of declared_settings() is given.
void refuse_settings(const Options& options);

}  // namespace outferry::postgres::cdc
