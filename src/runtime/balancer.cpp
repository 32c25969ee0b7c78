#include "runtime/balancer.hpp"

#include <algorithm>

#include "databases/sql/shards.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

constexpr auto look_interval = 200ms;

}  // namespace

Balancer::Shard::Shard(const Duty& duty, Share share)
    : seat(duty, share),
      deputy(duty.monitor, fmt::format("shard {}", share.shard), [this, duty](const Wakeup& stop) {
        const auto connection = duty.connect();
        if (duty.once) {
          seat.lead(*connection, stop);
        } else {
          seat.try_lead(*connection, stop);
        }
      }) {}

Balancer::Balancer(const Duty& duty, std::int64_t shards) : duty_(duty) {
  for (std::int64_t shard = 0; shard < shards; ++shard) shards_.emplace_back(duty, Share{shard, shards});
}

Balancer::~Balancer() { stop_all(); }

void Balancer::stop_all() {
  for (Shard& shard : shards_) shard.deputy.stop();
}

void Balancer::run(sql::Connection& connection, const Wakeup& stop) {
  if (duty_.once) {
    finish_all(connection, stop);
    return;
  }
  duty_.monitor.log(log::Level::info, fmt::format("sharing {} shards as {}", shards_.size(), this_relay()));
  do {
    const bool is_withdrawn = duty_.candidacy.is_withdrawn();
    if (is_withdrawn && is_announced_) retract(connection);
    if (!is_withdrawn && Clock::now() >= next_announcement_) announce(connection);
    rebalance(connection);
  } while (
      !stop.wait_until(Clock::now() + std::min<Duration>(look_interval, duty_.pipeline.policy.lease / 4)));
  stop_all();
  retract(connection);
}

// The other relays then count this one's share as theirs.
void Balancer::retract(sql::Connection& connection) {
  connection.run(
      {"DELETE FROM {relays} WHERE pipeline = ? AND holder = ?", duty_.pipeline.name, this_relay()});
  is_announced_ = false;
  next_announcement_ = {};
}

// A relay that is about to leave asks for no share. It takes what is free and waits for the rest.
void Balancer::finish_all(sql::Connection& connection, const Wakeup& stop) {
  do {
    bool is_done = true;
    for (Shard& shard : shards_) {
      if (shard.deputy.has_succeeded()) continue;
      is_done = false;
      if (shard.deputy.start() && sql::count_shards(connection, duty_.pipeline.name) != std::ssize(shards_)) {
        throw Resharded();
      }
    }
    if (is_done) return;
  } while (!stop.wait_until(Clock::now() + 20ms));
}

void Balancer::announce(sql::Connection& connection) {
  const std::string& pipeline = duty_.pipeline.name;
  const sql::Statement expiry("{now} + ?", duty_.pipeline.policy.lease.count());
  next_announcement_ = Clock::now() + duty_.pipeline.policy.lease / 4;
  is_announced_ = true;
  const auto renewed = connection.run({"UPDATE {relays} SET expires_us = ? WHERE pipeline = ? AND holder = ?",
                                       expiry, pipeline, this_relay()});
  if (renewed.changed > 0) return;
  connection.run({"DELETE FROM {relays} WHERE pipeline = ? AND expires_us <= {now}", pipeline});
  connection.run({"INSERT INTO {relays} (pipeline, holder, expires_us) VALUES (?, ?, ?) {or_nothing}",
                  pipeline, this_relay(), expiry});
}

Balancer::Quota Balancer::read_quota(sql::Connection& connection) const {
  const auto others =
      connection.run({"SELECT holder FROM {relays} WHERE pipeline = ? AND holder <> ? AND expires_us > {now}",
                      duty_.pipeline.name, this_relay()});
  const std::int64_t rank =
      std::ranges::count_if(others.rows, [](sql::Row row) { return row[0].text < this_relay(); });
  const std::int64_t each = std::ssize(shards_) / (std::ssize(others.rows) + 1);
  const std::int64_t extra = std::ssize(shards_) % (std::ssize(others.rows) + 1);
  return {rank * each + std::min(rank, extra), each + (rank < extra ? 1 : 0), others.rows.empty()};
}

void Balancer::rebalance(sql::Connection& connection) {
  const Quota quota = read_quota(connection);
  const auto leases =
      connection.run({"SELECT abs(expires_us) > {now}, holder, expires_us < 0 FROM {leases} WHERE pipeline = "
                      "? AND shard >= 0 ORDER BY shard",
                      duty_.pipeline.name});
  if (leases.rows.size() != shards_.size()) throw Resharded();

  const Instant now = Clock::now();
  const Duration lease = duty_.pipeline.policy.lease;
  const auto is_kept = [](const Shard& shard) {
    return shard.deputy.is_running() && !shard.deputy.is_stopping();
  };
  std::int64_t held = std::ranges::count_if(shards_, is_kept);
  // Each relay begins elsewhere, so that they seldom reach for the same shard.
  const auto index = [&](std::size_t step) { return (quota.first + step) % shards_.size(); };
  for (std::size_t step = 0; step < shards_.size(); ++step) {
    Shard& shard = shards_[index(step)];
    const sql::Row row = leases.rows[index(step)];
    const bool is_leased = row[0].number != 0;
    if (is_leased) shard.seen_led_at = now;
    const bool is_anothers = is_leased && row[1].text != this_relay();
    const bool is_offered = is_anothers && row[2].number != 0 && duty_.candidacy.may_take_offer();
    const bool is_due = !is_anothers && held < quota.count && (is_announced_ || is_leased || quota.is_alone);
    // A relay may announce itself and yet be unable to serve. Its share must not wait for it.
    const bool is_abandoned = now - shard.seen_led_at > lease + 2 * look_interval;
    if (!(is_due || is_offered || is_abandoned) || !shard.deputy.start()) continue;
    if (++held > quota.count) keeps_surplus_until_ = now + 6 * lease;
  }
  if (held == 0) duty_.show_fault();
  // A relay that cannot work parts with a shard only by offering it, since the others may be no better off.
  if (!is_announced_) return;
  for (std::size_t step = shards_.size(); step-- > 0 && held > quota.count && now >= keeps_surplus_until_;) {
    if (!is_kept(shards_[index(step)])) continue;
    duty_.monitor.log(log::Level::info, fmt::format("shard {}: handing it to another relay", index(step)));
    shards_[index(step)].deputy.stop();
    --held;
  }
}

}  // namespace outferry
