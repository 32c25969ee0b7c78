#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "core/relay.hpp"
#include "store.hpp"

namespace outferry::simulation {

// One relay process. Every call to the database or the broker takes several steps, so that the other
// threads, the other relays and faults get between its start, its effect and its result.
class Node final : private Observer {
 public:
  Node(int name, World& world, Store& store) : name_(name), world_(world), store_(store) {}

  void step_reader();
  void step_sink();
  void step_ledger();

  // Sends that had left stay on their way, and may arrive after the next leader's.
  void crash();
  void begin_stopping();

  Instant frozen_until;

 private:
  struct Sent {
    Delivery delivery;
    std::uint64_t deliveries_before;
    Instant hangs_until;
    const Written* predecessor = nullptr;  // in its run
    bool is_in_run = false;
  };

  struct Term {
    std::int64_t epoch;
    std::size_t next_to_read;
    Instant lease_expires_at;
    std::shared_ptr<Memory> memory = std::make_shared<Memory>();
    std::optional<Relay> relay;

    std::optional<Batch> read;
    std::deque<Sent> sent;
    std::deque<Sent> hanging;
    std::vector<Report> reports;
    std::set<Ticket> followers;  // the open sends that continue a run
    std::function<void()> next_ledger_step;
    bool stopping = false;

    std::uint64_t deliveries = 0;
    std::map<const Written*, std::uint64_t> deliveries_at_failure;
    std::map<const Written*, std::uint64_t> deliveries_before_refusal;
  };

  void on_report(const Event& event, const Report& report, bool is_outage) override;
  void on_dead(const Event& event, const Parked& row) override;
  void answer(const Sent& sent);
  void note_sends(const std::vector<Delivery>& sends);
  void try_to_lead();
  void start_ledger_call();
  void start_commit(Commit commit, bool is_last);
  void check_bounds() const;

  int name_;
  World& world_;
  Store& store_;
  std::unique_ptr<Term> term_;
  std::deque<std::pair<const Written*, const Written*>> orphaned_sends_;  // each with its predecessor
};

}  // namespace outferry::simulation
