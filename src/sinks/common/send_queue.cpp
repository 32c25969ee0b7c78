#include "sinks/common/send_queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "support/log.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// The longest that an unanswered send keeps the next from starting.
constexpr Duration max_hold_up = 500ms;
constexpr Duration min_stall_time = 5s;
// A node of a cluster that stores nothing for this long may be frozen, or cut off from its peers. The time is
// longer by what the oldest message takes on a slow link.
constexpr Duration node_patience = 3s;
constexpr std::int64_t slow_link_bytes_per_second = 250'000;
constexpr Duration quiet_time = 10s;  // longer than the pauses between the core's probes
constexpr Duration review_interval = 50ms;
constexpr std::size_t max_stalled_topics = 1024;
constexpr std::size_t put_off_keys_before_pruning = 32 * 1024;

std::size_t hash_of(std::string_view key) { return std::hash<std::string_view>{}(key); }

}  // namespace

SendQueue::SendQueue(Duration timeout, std::function<void(Report)> report)
    : timeout_(timeout), stall_time_(std::max(min_stall_time, timeout / 6)), report_(std::move(report)) {}

void SendQueue::note_node(std::string name, std::size_t nodes_in_cluster) {
  node_ = std::move(name);
  nodes_ = nodes_in_cluster;
  fruitless_since_.reset();
}

bool SendQueue::can_start(Instant now) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Job& job = waiting_.front();
    if (follows_put_off_job(job)) {
      report(job, Outcome::unavailable, "an earlier event of the same key was put off");
      continue;
    }
    const auto stalled = stalled_topics_.find(job.message->topic);
    const Job* probe = stalled != stalled_topics_.end() && stalled->second ? find(*stalled->second) : nullptr;
    if (probe == nullptr || now >= probe->started + stall_time_)
      return in_flight_.size() < window_ || now >= last_start_ + max_hold_up;
    if (now < probe->started + max_hold_up) return false;
    report(job, Outcome::unavailable,
           fmt::format("the broker does not answer for the topic \"{}\"", printable(stalled->first)));
  }
  return false;
}

// Whether an earlier event of the job's key was put off after the core sent the job. Under the `pipelined`
// ordering, such a job would overtake the event that is to be sent again.
bool SendQueue::follows_put_off_job(const Job& job) {
  if (put_off_keys_.empty() || !job.message->key) return false;
  if (job.reports_seen == reports_ || put_off_keys_.size() > put_off_keys_before_pruning) {
    std::erase_if(put_off_keys_, [&](const auto& entry) { return entry.second <= job.reports_seen; });
  }
  const auto found = put_off_keys_.find(hash_of(*job.message->key));
  return found != put_off_keys_.end() && found->second > job.reports_seen;
}

const SendQueue::Job& SendQueue::start(Instant now) {
  Job& job = in_flight_.emplace_hint(in_flight_.end(), waiting_.front().ticket, waiting_.front())->second;
  waiting_.pop_front();
  // A failure before a quiet time says nothing about the node now.
  if (!fruitless_since_ || (in_flight_.size() == 1 && now >= last_start_ + quiet_time))
    fruitless_since_ = now;
  job.started = last_start_ = now;
  if (const auto stalled = stalled_topics_.find(job.message->topic); stalled != stalled_topics_.end()) {
    stalled->second = job.ticket;
  }
  return job;
}

const SendQueue::Job* SendQueue::find(Ticket ticket) const {
  const auto found = in_flight_.find(ticket);
  return found == in_flight_.end() ? nullptr : &found->second;
}

void SendQueue::note_answer(Ticket ticket, Instant now) {
  last_answer_ = now;
  const Job* job = stalled_topics_.empty() && silent_nodes_ == 0 ? nullptr : find(ticket);
  if (job == nullptr) return;
  stalled_topics_.erase(std::string(job->message->topic));
  if (now < job->started + node_patience) silent_nodes_ = 0;
}

void SendQueue::finish(Report report) {
  const auto job = in_flight_.extract(report.ticket);
  if (!job) return;
  this->report(job.mapped(), report.outcome, std::move(report.error));
  // The limit on jobs in flight grows when a job finishes, and not on a mere answer: an answered job can stay
  // in flight, and the culprit would then never be alone.
  ++window_;
  interruptions_in_a_row_ = 0;
}

void SendQueue::finish_if(const std::function<bool(const Message&)>& selects, Outcome outcome,
                          const std::string& error) {
  const auto finishes = [&](const Job& job) {
    if (!selects(*job.message)) return false;
    report(job, outcome, error);
    return true;
  };
  std::erase_if(in_flight_, [&](const auto& entry) { return finishes(entry.second); });
  std::erase_if(waiting_, finishes);
}

void SendQueue::report(const Job& job, Outcome outcome, std::string error) {
  ++reports_;
  // A refusal shows a working node too. A missing route does not: the node's own view may be at fault.
  if (outcome > Outcome::failed) fruitless_since_.reset();
  if (outcome <= Outcome::unavailable && nodes_ > 1) error += fmt::format(" (node {})", node_);
  if (outcome <= Outcome::unavailable && job.message->key)
    put_off_keys_[hash_of(*job.message->key)] = reports_;
  report_({job.ticket, outcome, std::move(error)});
}

bool SendQueue::review(Instant now, std::string_view silence) {
  if (now < next_review_) return true;
  next_review_ = now + review_interval;

  const bool is_silent = is_stalled(now) || times_out_in_silence(now);
  if (is_silent) {
    // Every topic in flight counts as stalled, since any may be the cause. A healthy one is cleared by its
    // next answer.
    if (stalled_topics_.size() >= max_stalled_topics) stalled_topics_.clear();
    for (const auto& [ticket, job] : in_flight_) stalled_topics_.try_emplace(std::string(job.message->topic));
  }

  const auto expires = [&](const Job& job) {
    if (now < job.queued + timeout_) return false;
    report(job, Outcome::unavailable,
           fmt::format("no answer within {}: {}", format_duration(timeout_), silence));
    return true;
  };
  while (!in_flight_.empty() && expires(in_flight_.begin()->second)) in_flight_.erase(in_flight_.begin());
  while (!waiting_.empty() && expires(waiting_.front())) waiting_.pop_front();

  if (!fruitless_since_ && !in_flight_.empty()) fruitless_since_ = now;
  if (!is_silent && !is_fruitless(now)) return true;
  if (!in_flight_.empty()) ++silent_nodes_;
  if (nodes_ > 1) log::warn("node {} is not storing messages; trying the next", node_);
  requeue();
  return false;
}

// The patience doubles once every node has been left in silence, since the whole cluster may just be slow.
bool SendQueue::is_fruitless(Instant now) const {
  if (nodes_ == 1 || !fruitless_since_) return false;
  const Instant limit =
      *fruitless_since_ + node_patience * (1 << std::min<std::size_t>(silent_nodes_ / nodes_, 10));
  if (in_flight_.empty()) return last_start_ >= limit;
  const auto bytes = std::ssize(in_flight_.begin()->second.message->payload.value_or(""));
  return now >= limit + Duration(1s) * bytes / slow_link_bytes_per_second;
}

// Whether the connection has long been silent since a job started whose topic is not known to stall, and a
// job of another topic is held up.
bool SendQueue::is_stalled(Instant now) const {
  if (now < last_answer_ + stall_time_) return false;
  const auto first = std::ranges::find_if(
      in_flight_, [&](const auto& entry) { return !stalled_topics_.contains(entry.second.message->topic); });
  if (first == in_flight_.end() || now < first->second.started + stall_time_) return false;
  const auto is_held_up = [&](const Job& job) {
    return job.message->topic != first->second.message->topic && now >= job.queued + max_hold_up;
  };
  return std::ranges::any_of(in_flight_, [&](const auto& entry) { return is_held_up(entry.second); }) ||
         std::ranges::any_of(waiting_, is_held_up);
}

bool SendQueue::times_out_in_silence(Instant now) const {
  if (in_flight_.empty()) return false;
  const Job& oldest = in_flight_.begin()->second;
  // A job that started just before its deadline says nothing about the connection.
  return now >= oldest.queued + timeout_ && now >= std::max(oldest.started, last_answer_) + timeout_ / 2;
}

std::optional<std::string> SendQueue::interrupt(Outcome verdict, const std::string& reason) {
  const bool all_were_suspects =
      std::ranges::all_of(in_flight_, [](const auto& entry) { return entry.second.is_suspect; });
  std::optional<std::string> blamed_topic;
  if (all_were_suspects && in_flight_.size() == 1) {
    const Job& culprit = in_flight_.begin()->second;
    blamed_topic = culprit.message->topic;
    report(culprit, verdict, reason);
    in_flight_.clear();
  } else if (all_were_suspects && interruptions_in_a_row_ > 0) {
    // All the jobs are put off: one that hangs shares the connection with the culprit, so another round would
    // end the same way.
    for (const auto& [ticket, job] : in_flight_) report(job, Outcome::unavailable, reason);
    in_flight_.clear();
  }
  for (auto& [ticket, job] : in_flight_) job.is_suspect = true;
  requeue();
  window_ = 1;
  ++interruptions_in_a_row_;
  return blamed_topic;
}

void SendQueue::requeue() {
  for (auto entry = in_flight_.rbegin(); entry != in_flight_.rend(); ++entry)
    waiting_.push_front(entry->second);
  in_flight_.clear();
}

}  // namespace outferry
