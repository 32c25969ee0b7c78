#include "store/sql/sql_store.hpp"

namespace outferry::sql {
namespace {

class SqlRelays final : public Relays {
 public:
  explicit SqlRelays(Connection& connection) : connection_(connection) {}

  void announce(const std::string& pipeline, const std::string& relay, Duration lifetime) override {
    const Statement expiry("{now} + ?", lifetime.count());
    const Statement renew("UPDATE {relays} SET expires_us = ? WHERE pipeline = ? AND holder = ?", expiry,
                          pipeline, relay);
    if (connection_.run(renew).changed > 0) return;
    connection_.run({"DELETE FROM {relays} WHERE pipeline = ? AND expires_us <= {now}", pipeline});
    connection_.run({"INSERT INTO {relays} (pipeline, holder, expires_us) VALUES (?, ?, ?) {or_nothing}",
                     pipeline, relay, expiry});
  }

  void retract(const std::string& pipeline, const std::string& relay) override {
    connection_.run({"DELETE FROM {relays} WHERE pipeline = ? AND holder = ?", pipeline, relay});
  }

  std::vector<std::string> others(const std::string& pipeline, const std::string& relay) override {
    return connection_
        .run_often({"SELECT holder FROM {relays} WHERE pipeline = ? AND holder <> ? AND expires_us > {now}",
                    pipeline, relay})
        .texts();
  }

 private:
  Connection& connection_;
};

}  // namespace

std::unique_ptr<Relays> make_relays(Connection& connection) {
  return std::make_unique<SqlRelays>(connection);
}

}  // namespace outferry::sql
