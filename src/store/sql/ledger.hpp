#pragma once

#include <functional>
#include <string>

#include "history/stored_events.hpp"
#include "sources/row_marker.hpp"
#include "store/leases.hpp"
#include "store/sql/parked_table.hpp"

namespace outferry::sql {

// A hot key is stored as a problem that starts like this, which needs no new column or grant.
inline constexpr std::string_view hot_key_prefix = "hot key: ";

// One lease, with its position and parked events, on any SQL database. The connection is borrowed.
class SqlLedger final : public Lease {
 public:
  // What a claim learns from the source of the events.
  struct Resumption {
    std::string position;
    RowMarker* marker = nullptr;
    // Where the content of an oversize event can be read, if there is no marker.
    history::StoredEvents* events = nullptr;
    history::Archive archive;
  };
  // Called with the stored position, inside the claim's transaction.
  using Resume = std::function<Resumption(std::string stored)>;

  // `drops` is where to note discarded events, if anywhere.
  SqlLedger(Connection& connection, LeaseKey key, LeaseTerms terms, Resume resume,
            std::unique_ptr<SqlDrops> drops = nullptr);

  std::optional<Claim> claim() override;
  void record(const Commit& commit) override;
  OperatorCommands commands() override;
  Load load(std::span<const Lane> lanes, BatchLimits limits) override;
  void release() override;

  void offer() override;
  void withdraw_offer() override { renew(); }
  std::string server() const override { return server_; }
  LeaseToken token() const override { return {key_.id(), epoch_, revision_, server_}; }
  std::optional<Tenure> tenure() override;
  std::optional<Tenure> previous_tenure() const override { return previous_tenure_; }
  std::int64_t erase_parked(const std::string& key) override;

 private:
  void update_if_leading(const Statement& assignments);
  void update_lease(const Statement& assignments);
  void renew(const Statement& more_assignments = {});

  Connection& connection_;
  LeaseKey key_;
  LeaseTerms terms_;
  Resume resume_;
  ParkedTable parked_;
  std::unique_ptr<SqlDrops> drops_;
  std::optional<Tenure> previous_tenure_;
  Resumption source_;
  std::string server_;
  std::int64_t epoch_ = 0;
  std::int64_t revision_ = 0;
};

}  // namespace outferry::sql
