#pragma once

#include <memory>

#include "store/sql/store_hooks.hpp"
#include "store/store.hpp"

// The store on any SQL database. Only this folder names the tables in which pipelines, leases, parked events
// and replays are kept.
namespace outferry::sql {

// The connection and the hooks must outlive the store.
std::unique_ptr<Store> make_store(Connection& connection, const StoreHooks& hooks);

// Store::now() and Store::outbox_id(), for a source that has only the connection.
Timestamp server_time(Connection& connection);
std::string outbox_id(Connection& connection);

// The store's parts, each from the file of its name.
std::unique_ptr<Pipelines> make_pipelines(Connection& connection, const StoreHooks& hooks);
std::unique_ptr<Leases> make_leases(Connection& connection, const StoreHooks& hooks);
std::unique_ptr<Relays> make_relays(Connection& connection);
std::unique_ptr<ParkedEvents> make_parked_events(Connection& connection);
std::unique_ptr<Repairs> make_repairs(Connection& connection, const StoreHooks& hooks);
std::unique_ptr<Actions> make_actions(Connection& connection, const StoreHooks& hooks);
std::unique_ptr<Replays> make_replays(Connection& connection);
std::unique_ptr<SinkRecords> make_sink_records(Connection& connection, const StoreHooks& hooks);

}  // namespace outferry::sql
