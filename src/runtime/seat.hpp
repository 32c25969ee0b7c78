#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "databases/sql/ledger.hpp"
#include "routing/share.hpp"
#include "runtime/candidacy.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pipeline.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// How leases name this process.
const std::string& this_relay();

// What all that serves one pipeline in this process has in common.
struct Duty {
  const Pipeline& pipeline;
  Monitor& monitor;
  Candidacy& candidacy;
  bool once;  // serving ends when the work that existed at its start is finished

  std::unique_ptr<sql::Connection> connect() const;
  sql::LeaseTerms lease_terms(std::int64_t shard) const;
  // While this relay stands by after giving way, shows what is still wrong with it.
  void show_fault() const;
};

class Resharded : public Error {
 public:
  Resharded() : Error("the number of shards has changed") {}
};

// This relay's place at one shard. Its calls throw if the database fails, if the lease is lost, or if the
// pipeline no longer has that many shards.
class Seat {
 public:
  Seat(const Duty& duty, Share share) : duty_(duty), share_(share) {}

  // Leads until stopped or done. False if another relay holds the lease, or takes it when offered.
  bool try_lead(sql::Connection& connection, const Wakeup& stop);

  // The same, but stands by while another does.
  void lead(sql::Connection& connection, const Wakeup& stop);

 private:
  // Terms that failed in a row, none of which got anywhere.
  struct Failures {
    Instant since;  // the first of them, or else the latest offer of the lease
    Instant latest;
    std::string problem;
  };

  void serve_term(sql::Connection& connection, sql::SqlLedger& ledger, Claim claim, Instant claimed_at,
                  const Wakeup& stop);
  void offer_lease(sql::SqlLedger& ledger, const Wakeup& stop);
  bool is_done_by_others(sql::Connection& connection);
  void log(std::string_view text) const;

  Duty duty_;
  Share share_;
  Instant created_at_ = Clock::now();
  int failed_first_reads_ = 0;
  std::optional<Failures> failures_;
  std::int64_t log_end_at_start_ = 0;
  std::int64_t done_by_others_ = 0;
};

}  // namespace outferry
