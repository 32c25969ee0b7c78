#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/ledger.hpp"
#include "databases/source.hpp"
#include "databases/sql/connection.hpp"
#include "databases/sql/parked_table.hpp"
#include "support/error.hpp"

namespace outferry::sql {

struct LeaseTerms {
  ShardId shard;
  std::string holder;  // unique to this process
  Duration length;
  std::int64_t max_event_bytes;
  std::function<bool()> takes_offers;  // asked when another relay has its lease on offer
  std::string problem;                 // what a claim shows operators until the first commit
};

class LeaseLost : public Error {
 public:
  using Error::Error;
};

// The ledger on any SQL database. The pipeline must be registered. The connection and the source are
// borrowed.
class SqlLedger final : public Ledger {
 public:
  SqlLedger(Connection& connection, const Source& source, LeaseTerms terms);

  std::optional<Claim> claim() override;
  void record(const Commit& commit) override;
  Orders orders() override;
  Load load(std::span<const Lane> lanes, BatchLimits limits) override;
  void release() override;

  // Lets another relay claim the lease until the next write. An offered lease has its expiry negated, which
  // release 0.1.0 reads as free. Ask `abs(expires_us) > {now}` for whether a lease has a live holder.
  void offer();
  // Throws LeaseLost if the offer was taken.
  void withdraw_offer() { renew(); }

  // The server that granted the claim.
  const std::string& server() const { return server_; }

 private:
  Statement this_lease() const;
  Statement our_lease() const;
  void update_if_leading(const Statement& assignments);
  void update_lease(const Statement& assignments);
  void renew(const Statement& more_assignments = {});

  Connection& connection_;
  const Source& source_;
  LeaseTerms terms_;
  ParkedTable parked_;
  std::string server_;
  std::int64_t epoch_ = 0;
  std::int64_t revision_ = 0;
};

}  // namespace outferry::sql
