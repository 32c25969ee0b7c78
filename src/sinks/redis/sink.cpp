#include "sinks/redis/sink.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "sinks/redis/failover_guard.hpp"
#include "sinks/redis/key_turns.hpp"
#include "sinks/redis/layout.hpp"
#include "sinks/redis/node.hpp"
#include "support/background.hpp"
#include "support/log.hpp"

namespace outferry::redis {
namespace {

using namespace std::chrono_literals;

constexpr int max_redirections = 8;
constexpr Duration layout_interval = 1s;
constexpr Duration layout_interval_while_holding = 100ms;
// How long the sink keeps asking for the layout after it last had a reason to. That covers the pauses between
// the core's probes, so that a probe finds the layout up to date.
constexpr Duration layout_interest = 15s;

// Sends each event to the primary that holds its stream: the one server of the URL, the one that sentinels
// name, or a node of a cluster.
class RedisSink final : public Sink {
 public:
  explicit RedisSink(Settings settings) : settings_(std::move(settings)) {
    if (!settings_.finds_primaries()) layout_.emplace(settings_.hosts.front());
  }

  void send(std::span<const Delivery> deliveries) override {
    // A primary that sentinels have replaced may go on taking entries, so they are asked even without
    // trouble.
    if (settings_.sentinel) doubt_layout();
    while (!deliveries.empty()) {
      const auto run = take_run(deliveries);
      runs_.add(run);
      if (!settings_.is_cluster || turns_.admit(run.front())) route(entry_for(run.front()));
    }
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    const auto reported_before = reports.size();
    while (true) {
      renew_layout(reports);
      const auto unguarded = reports.size();
      for (auto& [server, node] : nodes_) node.step(reports, redirections_);
      guard_.filter(reports, unguarded, Clock::now());
      if (const auto now = Clock::now(); guard_.has_held_since(now - settings_.timeout)) {
        revoke("the sentinels do not show the primary as healthy, so what it confirms may be lost", reports);
        guard_.trust_until(now);  // the sentinel that gave the warning may be gone for good
      }
      follow_redirections(reports);
      if (settings_.is_cluster) settle_in_cluster(reports, reported_before);
      runs_.report_followers(reports, reported_before);
      if (reports.size() > reported_before || Clock::now() >= deadline) return;
      if (wait(deadline)) return wakeup_.clear();
    }
  }

  void wake() override { wakeup_.raise(); }

 private:
  bool wait(Instant deadline) {
    watched_.clear();
    for (const auto& [server, node] : nodes_) {
      watched_.push_back(node.watch());
      deadline = std::min(deadline, node.next_step());
    }
    if (finding_) watched_.push_back({finding_->finished().descriptor(), POLLIN, 0});
    if (settings_.finds_primaries()) deadline = std::min(deadline, Clock::now() + layout_interval / 4);
    if (guard_.is_holding() && !finding_) deadline = std::min(deadline, next_finding());
    return wakeup_.wait_with(watched_, deadline);
  }

  Entry entry_for(const Delivery& delivery) {
    Entry entry(delivery);
    entry.followers = runs_.find(delivery.ticket);
    return entry;
  }

  Node& node_at(const HostPort& server) {
    return nodes_.try_emplace(server, settings_, server).first->second;
  }

  void route(const Entry& entry) {
    if (!layout_) return unrouted_.push_back(entry);
    node_at(layout_->primary_of(entry.delivery.message->topic)).add(entry);
  }

  void doubt_layout() { doubts_until_ = Clock::now() + layout_interest; }

  Instant next_finding() const {
    return last_finding_ + (guard_.is_holding() ? layout_interval_while_holding : layout_interval);
  }

  // The open entries fail with the held ones, which they could otherwise overtake.
  void revoke(std::string_view cause, std::vector<Report>& reports) {
    const auto error = fmt::format("{}: {}", settings_.description, cause);
    guard_.revoke(error, reports);
    for (auto& [server, node] : nodes_) {
      for (const auto& entry : node.abandon())
        reports.push_back({entry.delivery.ticket, Outcome::down, error});
    }
  }

  void renew_layout(std::vector<Report>& reports) {
    if (!settings_.finds_primaries()) return;
    if (finding_ && finding_->finished().is_raised()) take_layout(reports);
    const auto now = Clock::now();
    if (guard_.is_holding()) doubt_layout();
    for (const auto& [server, node] : nodes_) {
      if (node.has_waited_since(now - layout_interval)) doubt_layout();
    }
    const bool is_due = layout_ && !layout_->is_guess && now < doubts_until_ && now >= next_finding();
    if (finding_ || (unrouted_.empty() && !is_due)) return;
    last_finding_ = now;
    finding_.emplace([settings = settings_, informants = next_informants(), patience = patience_] {
      return find_layout(settings, informants, patience);
    });
  }

  // Each search starts at another informant, so that the same few are not believed for ever.
  std::vector<HostPort> next_informants() {
    auto all = settings_.hosts;
    if (settings_.is_cluster && layout_) {
      all.insert(all.end(), layout_->primaries().begin(), layout_->primaries().end());
      all.insert(all.end(), layout_->replicas.begin(), layout_->replicas.end());
    }
    std::ranges::sort(all, {}, &HostPort::text);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    std::rotate(all.begin(), all.begin() + findings_++ % std::ssize(all), all.end());
    return all;
  }

  void take_layout(std::vector<Report>& reports) {
    // Sending goes on without word from the sentinels, or their outage would be the sink's too.
    if (!guard_.is_warned()) guard_.trust_until(Instant::max());
    try {
      auto found = finding_->take();
      patience_ = std::max(layout_interval, 2 * found.slowest_answer);
      // An older epoch comes from a node that is cut off, unless most agree, as after they were set up anew.
      const bool is_current = !layout_ || found.epoch >= layout_->epoch || found.has_majority;
      // The sentinel that has not answered this time may be the one that warned of a failover.
      const bool is_partial =
          guard_.is_warned() && found.epoch == layout_->epoch && found.answers < layout_->answers;
      if (is_current && !is_partial) adopt(std::move(found), reports);
      has_informant_ = true;
    } catch (const Error& error) {
      has_informant_ = false;
      patience_ = std::max(layout_interval, std::min(2 * patience_, settings_.timeout / 3));
      for (const auto& entry : std::exchange(unrouted_, {})) {
        reports.push_back(
            {entry.delivery.ticket, Outcome::down,
             fmt::format("{}: cannot find a primary: {}", settings_.description, error.what())});
      }
    }
    finding_.reset();
  }

  // Leaves each node that is no primary any more, however long it would take to say so itself.
  void adopt(Layout layout, std::vector<Report>& reports) {
    if (guard_.is_holding() && (layout.epoch != layout_->epoch || layout.primaries() != layout_->primaries()))
      revoke("the primary was being replaced when it confirmed the entry", reports);
    // Without `wait`, any failover may lose entries, so the guard would promise nothing.
    if (settings_.replicas > 0) guard_.trust_until(layout.stable_until);
    layout_ = std::move(layout);
    auto entries = std::exchange(unrouted_, {});
    for (auto node = nodes_.begin(); node != nodes_.end();) {
      if (layout_->is_primary(node->first)) {
        ++node;
        continue;
      }
      log::info("{}: leaving {}, which is not a primary with streams", settings_.description,
                node->first.text());
      const auto open = node->second.abandon();
      entries.insert(entries.end(), open.begin(), open.end());
      node = nodes_.erase(node);
    }
    for (const auto& entry : entries) route(entry);
  }

  void follow_redirections(std::vector<Report>& reports) {
    if (redirections_.empty()) return;
    doubt_layout();
    if (!std::exchange(settings_.is_cluster, true)) return start_over_as_cluster();
    for (auto& [entry, to] : std::exchange(redirections_, {})) {
      if (++entry.redirections > max_redirections) {
        reports.push_back(
            {entry.delivery.ticket, Outcome::unavailable,
             fmt::format("the nodes disagree on which holds the stream; the last named {}", to->text())});
        continue;
      }
      const auto slot = slot_of(entry.delivery.message->topic);
      if (layout_ && !entry.is_asking) layout_->assign(slot, slot, *to);
      node_at(*to).add(entry);
    }
  }

  // The URL's one server has turned out to be a node of a cluster.
  void start_over_as_cluster() {
    std::vector<Delivery> deliveries;
    for (const auto& redirection : std::exchange(redirections_, {}))
      deliveries.push_back(redirection.entry.delivery);
    for (auto& [server, node] : nodes_) {
      for (const auto& entry : node.abandon()) deliveries.push_back(entry.delivery);
    }
    nodes_.clear();
    layout_.reset();
    send(deliveries);
  }

  void settle_in_cluster(std::vector<Report>& reports, std::size_t first) {
    for (const auto end = reports.size(); first < end; ++first) {
      Report& report = reports[first];
      if (report.outcome <= Outcome::unavailable) doubt_layout();
      if (report.outcome == Outcome::down && layout_) {
        // One primary's trouble must not stop the streams of the others.
        if (has_informant_ && layout_->primaries().size() > 1) report.outcome = Outcome::unavailable;
        if (layout_->is_guess) layout_.reset();
      }
      if (const auto next = turns_.finish(report.ticket, report.outcome, reports)) route(entry_for(*next));
    }
  }

  Settings settings_;
  Wakeup wakeup_;
  std::vector<pollfd> watched_;
  std::map<HostPort, Node> nodes_;
  std::vector<Redirection> redirections_;
  KeyTurns turns_;
  OpenRuns runs_;
  FailoverGuard guard_;

  std::optional<Layout> layout_;
  std::vector<Entry> unrouted_;  // these wait for a layout
  std::optional<Background<Layout>> finding_;
  std::ptrdiff_t findings_ = 0;
  bool has_informant_ = false;           // whether the last search found a layout
  Duration patience_ = layout_interval;  // with each informant; longer on a slow link
  Instant last_finding_;
  Instant doubts_until_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(Settings settings) {
  return std::make_unique<RedisSink>(std::move(settings));
}

}  // namespace outferry::redis
