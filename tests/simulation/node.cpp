#include "node.hpp"

#include <algorithm>
#include <utility>

namespace outferry::simulation {

using namespace std::chrono_literals;

void Node::crash() {
  if (!term_) return;
  for (const auto* open : {&term_->hanging, &term_->sent}) {
    for (const Sent& sent : *open)
      orphaned_sends_.emplace_back(&world_.event_named(sent.delivery.message->id), sent.predecessor);
  }
  term_.reset();
}

void Node::begin_stopping() {
  if (!term_) return;
  term_->stopping = true;
  term_->relay->drain();
}

void Node::try_to_lead() {
  const auto claim = store_.claim(name_);
  if (!claim) return;
  term_ = std::unique_ptr<Term>(new Term{store_.epoch(), std::stoul(claim->position), store_.expires_at()});
  term_->relay.emplace(world_.policy, *claim, world_.now, static_cast<Observer&>(*this), world_.below(1000));
}

void Node::step_reader() {
  if (!term_) return;
  if (term_->read) {
    term_->next_to_read += term_->read->events.size();
    term_->relay->admit(*std::exchange(term_->read, std::nullopt));
  } else if (term_->relay->wants_read()) {
    term_->read = store_.read(term_->next_to_read, term_->relay->read_limits(), term_->memory);
  }
  check_bounds();
}

void Node::step_sink() {
  if (!orphaned_sends_.empty() && world_.one_in(4)) {
    const Written& event = *orphaned_sends_.front().first;
    const Written* predecessor = orphaned_sends_.front().second;
    orphaned_sends_.pop_front();
    world_.one_in(2) || (predecessor != nullptr && !predecessor->delivered)
        ? world_.disturb(event)
        : void(world_.receive({.id = event.id, .key = event.key, .payload = event.payload}));
  }
  if (!term_) return;
  for (auto count = world_.below(6); count > 0 && !term_->sent.empty(); --count) {
    // Only `pipelined` relies on the sink to keep order.
    const bool in_order =
        world_.policy.ordering == Ordering::pipelined || (term_->sent.front().is_in_run && !world_.one_in(8));
    const auto next = term_->sent.begin() + (in_order ? 0 : std::ptrdiff_t(world_.below(term_->sent.size())));
    if (const Written& event = world_.event_named(next->delivery.message->id); world_.hangs(event)) {
      world_.disturb(event);
      term_->hanging.emplace_back(*next).hangs_until =
          world_.now + 1ms * world_.below(world_.one_in(4) ? 4000 : 500);
    } else {
      answer(*next);
    }
    term_->sent.erase(next);
  }
  std::erase_if(term_->hanging,
                [&](const Sent& sent) { return sent.hangs_until <= world_.now && (answer(sent), true); });
  if (world_.one_in(3)) return;

  term_->deliveries += std::ranges::count(term_->reports, Outcome::delivered, &Report::outcome);
  for (const Report& report : term_->reports) term_->followers.erase(report.ticket);
  term_->relay->report(world_.now, std::exchange(term_->reports, {}));
  std::vector<Delivery> sends;
  term_->relay->take_sends(world_.now, sends);
  require(sends.empty() || world_.now < term_->lease_expires_at,
          "a relay stops sending before its lease ends");
  require(term_->relay->next_send_at(world_.now) > world_.now, "the sink's thread never spins");
  note_sends(sends);
  check_bounds();
}

void Node::note_sends(const std::vector<Delivery>& sends) {
  BatchLimits run{};
  for (const Delivery& delivery : sends) {
    Sent sent{delivery, term_->deliveries};
    if (delivery.continues_run) {
      require(&delivery != sends.data(), "a run lies within one call");
      Sent& before = term_->sent.back();
      const Message& first = *before.delivery.message;
      require(first.key == delivery.message->key && first.topic == delivery.message->topic,
              "a run has one key and topic");
      sent.predecessor = &world_.event_named(first.id);
      sent.is_in_run = before.is_in_run = true;
      term_->followers.insert(delivery.ticket);
    } else {
      run = {};
    }
    run = {run.events + 1, run.bytes + delivery.message->payload.value_or("").size()};
    const BatchLimits longest = world_.policy.runs.longest;
    require(run.events == 1 || (run.events <= longest.events && run.bytes <= longest.bytes),
            "a run is bounded");
    term_->sent.push_back(sent);
  }
}

void Node::answer(const Sent& sent) {
  // A broker keeps a prefix of a run, and may blame any of its events for another's fault.
  if (sent.predecessor != nullptr && !sent.predecessor->delivered)
    return term_->reports.push_back({sent.delivery.ticket, Outcome::unavailable});
  if (sent.is_in_run && world_.fault(20))
    return term_->reports.push_back({sent.delivery.ticket, Outcome::rejected});
  const Outcome outcome = world_.receive(*sent.delivery.message);
  term_->reports.push_back({sent.delivery.ticket, outcome, "refused"});
  if (outcome != Outcome::refused) return;
  // A parked event may have been refused under an earlier leader.
  Written& event = world_.event_named(sent.delivery.message->id);
  const bool is_parked = std::stoul(event.id) < store_.position();
  const auto [before, is_first] = term_->deliveries_before_refusal.try_emplace(&event, 0);
  if ((!is_first || is_parked) && sent.deliveries_before > before->second) event.may_die_of_refusal = true;
  before->second = sent.deliveries_before;
}

void Node::step_ledger() {
  if (!term_) {
    try_to_lead();
  } else if (world_.fault(150)) {
    crash();  // a failed call, which may or may not have taken effect
  } else if (term_->next_ledger_step) {
    std::exchange(term_->next_ledger_step, nullptr)();
  } else {
    start_ledger_call();
  }
}

void Node::start_ledger_call() {
  Relay& relay = *term_->relay;
  if (term_->stopping && relay.is_drained(world_.now)) {
    relay.flush();
    start_commit(*relay.take_commit(world_.now), true);
  } else if (world_.one_in(5)) {
    term_->next_ledger_step = [&relay, commands = store_.commands()] { relay.apply(commands); };
  } else if (auto commit = world_.one_in(2) ? relay.take_commit(world_.now) : std::nullopt) {
    start_commit(std::move(*commit), false);
  } else if (const auto lanes = relay.take_load(world_.now); !lanes.empty()) {
    const auto load = std::make_shared<Load>(store_.load(lanes, term_->memory));
    term_->next_ledger_step = [&relay, load] { relay.loaded(std::move(*load)); };
  } else if (auto only_work = relay.take_commit(world_.now)) {
    start_commit(std::move(*only_work), false);
  } else {
    require(relay.next_ledger_work_at() > world_.now, "the ledger's thread never spins");
  }
}

void Node::start_commit(Commit commit, bool is_last) {
  term_->next_ledger_step = [this, commit = std::move(commit), is_last] {
    if (!store_.record(term_->epoch, commit)) return crash();
    if (is_last) {
      store_.release(term_->epoch);
      return crash();
    }
    term_->lease_expires_at = store_.expires_at();
    term_->next_ledger_step = [this] { term_->relay->recorded(); };
  };
}

void Node::on_report(const Event& event, const Report& report, bool /*is_outage*/) {
  if (report.outcome != Outcome::failed) return;
  Written& written = world_.event_named(event.record.id);
  if (!written.first_failed_at) written.first_failed_at = world_.now;
  if (std::exchange(term_->deliveries_at_failure[&written], term_->deliveries) < term_->deliveries) {
    ++written.countable_failures;
  }
}

void Node::on_dead(const Event& event, const Parked& /*row*/) {
  Written& written = world_.event_named(event.record.id);
  const Policy& policy = world_.policy;
  const bool can_never_pass = written.nature == Written::Nature::rejected ||
                              written.nature == Written::Nature::malformed ||
                              written.was_filtered_when_parked;
  const bool has_failed_enough =
      policy.max_attempts
          ? written.countable_failures >= *policy.max_attempts
          : written.countable_failures >= 2 && world_.now >= *written.first_failed_at + *policy.retry_for;
  require(can_never_pass || written.may_die_of_refusal || has_failed_enough, "an outage kills nothing");
  written.has_died = true;
  world_.disturb(written);
}

// Beside the window: one partly recorded batch, and parked rows to a quarter of it plus one load. Sends that
// hang may keep as much again.
void Node::check_bounds() const {
  const Policy& policy = world_.policy;
  const std::size_t largest_batch = policy.batch.bytes + 60;
  const std::size_t open = term_->sent.size() + term_->hanging.size() + term_->reports.size();
  require(open - term_->followers.size() <= policy.max_in_flight + policy.max_overdue,
          "sends in flight are bounded");
  const std::size_t copies = open > 0 ? 2 : 1;
  require(term_->memory->events <= copies * (policy.window.events * 5 / 4 + 2 * policy.batch.events),
          "memory is bounded in events");
  require(term_->memory->bytes <= copies * (policy.window.bytes * 5 / 4 + 3 * largest_batch),
          "memory is bounded in bytes");
}

}  // namespace outferry::simulation
