#include "store/sql/sql_store.hpp"

#include "store/sql/drops.hpp"
#include "store/sql/pruning.hpp"

namespace outferry::sql {
namespace {

class SqlStore final : public Store {
 public:
  SqlStore(Connection& connection, const StoreHooks& hooks) : connection_(connection), hooks_(hooks) {}

  Pipelines& pipelines() override { return *pipelines_; }
  Leases& leases() override { return *leases_; }
  Relays& relays() override { return *relays_; }
  ParkedEvents& parked() override { return *parked_; }
  Repairs& repairs() override { return *repairs_; }
  Replays& replays() override { return *replays_; }
  SinkRecords& sinks() override { return *sinks_; }
  Actions& actions() override { return *actions_; }
  Drops& drops() override { return drops_; }

  Timestamp now() override { return server_time(connection_); }
  std::string outbox_id() override { return sql::outbox_id(connection_); }
  PruneFence prune_fence() override { return read_prune_fence(connection_); }
  std::int64_t pruned_batches() override {
    return connection_.select_number("SELECT batches FROM {pruning}");
  }

 private:
  Connection& connection_;
  const StoreHooks& hooks_;
  std::unique_ptr<Pipelines> pipelines_ = make_pipelines(connection_, hooks_);
  std::unique_ptr<Leases> leases_ = make_leases(connection_, hooks_);
  std::unique_ptr<Relays> relays_ = make_relays(connection_);
  std::unique_ptr<ParkedEvents> parked_ = make_parked_events(connection_);
  std::unique_ptr<Repairs> repairs_ = make_repairs(connection_, hooks_);
  std::unique_ptr<Replays> replays_ = make_replays(connection_);
  std::unique_ptr<SinkRecords> sinks_ = make_sink_records(connection_, hooks_);
  std::unique_ptr<Actions> actions_ = make_actions(connection_, hooks_);
  SqlDrops drops_{connection_, hooks_};
};

}  // namespace

std::unique_ptr<Store> make_store(Connection& connection, const StoreHooks& hooks) {
  return std::make_unique<SqlStore>(connection, hooks);
}

Timestamp server_time(Connection& connection) { return connection.run("SELECT {now}").value().time(); }

std::string outbox_id(Connection& connection) {
  return connection.run("SELECT id FROM {outbox}").value().string();
}

}  // namespace outferry::sql
