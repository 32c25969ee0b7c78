#include "sinks/redis/sink.hpp"

#include <algorithm>
#include <deque>

#include "sinks/redis/check.hpp"
#include "sinks/redis/command.hpp"
#include "sinks/redis/connection.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::redis {
namespace {

// Commands are encoded this much at a time, so that Redis starts on the first while we encode the rest.
constexpr std::size_t chunk_bytes = 64 << 10;
// An entry of this size counts as large. Redis closes the connection of a command over one of its size
// limits, none of which can be under 1 MB.
constexpr std::size_t large_bytes = 900 << 10;
// A connection that has waited this long for replicas is replaced, since the address may now lead to a new
// primary.
constexpr Duration max_lag_on_one_connection = std::chrono::seconds(30);

// What an error reply to XADD means.
Outcome outcome_of(const redisReply& reply, bool is_large) {
  constexpr std::string_view about_server[] = {"OOM",        "READONLY", "LOADING",    "MISCONF",
                                               "NOREPLICAS", "BUSY",     "MASTERDOWN", "NOAUTH"};
  const auto code = error_code(reply);
  // A command counts against maxmemory while it is read, so a large one is refused where others fit.
  if (code == "OOM" && is_large) return Outcome::unavailable;
  if (std::ranges::count(about_server, code) > 0) return Outcome::down;
  // Redis has no code of its own for a value over proto-max-bulk-len.
  if (is_large && text_of(reply) == "ERR Protocol error: invalid bulk length") return Outcome::rejected;
  return code == "WRONGTYPE" || code == "ERR" ? Outcome::failed : Outcome::unavailable;
}

bool is_entry_id(const redisReply& reply) {
  return reply.type == REDIS_REPLY_STRING && text_of(reply).find('-') != std::string_view::npos &&
         text_of(reply).find_first_not_of("0123456789-") == std::string_view::npos;
}

// The server can take no entry at all.
class ServerDown : public Error {
 public:
  using Error::Error;
};

// Adds each event to a stream. An entry is delivered once XADD has given its id and a later command, the
// confirmation, has shown that the server was still a primary. A replica that allows writes takes entries
// too, and drops them when it syncs.
class RedisSink final : public Sink {
 public:
  explicit RedisSink(Settings settings) : settings_(std::move(settings)) {}

  void send(std::span<const Delivery> deliveries) override {
    if (is_idle()) last_progress_ = Clock::now();
    for (const auto& delivery : deliveries) {
      queued_.push_back({delivery, content_bytes(*delivery.message) >= large_bytes});
    }
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    if (!connection_ && is_idle()) {
      if (wakeup_.wait_until(deadline)) wakeup_.clear();
      return;
    }
    try {
      if (!connection_) connection_.emplace(settings_);
      work(deadline, reports);
    } catch (const TooFewReplicas& error) {
      handle_lag(error.what(), reports);
    } catch (const ServerDown& error) {
      report_all_down(error.what(), reports);
    } catch (const Error& error) {
      if (connection_ && connection_->is_logged_in()) return recover(error.what(), reports);
      report_all_down(error.what(), reports);
    }
  }

  void wake() override { wakeup_.raise(); }

 private:
  struct Entry {
    Delivery delivery;
    bool is_large;
    int lost_connections = 0;

    // Whether the entry gets the connection to itself. One that may end the connection does, so that it harms
    // no other and can be blamed.
    bool goes_alone() const { return is_large || lost_connections >= 2; }
  };

  bool is_idle() const { return queued_.empty() && unanswered_.empty(); }
  bool has_lone_entry() const { return !unanswered_.empty() && is_last_alone_; }
  bool may_encode() const {
    if (queued_.empty() || refusal_) return false;
    return (unanswered_.empty() && unconfirmed_.empty()) || !(is_last_alone_ || queued_.front().goes_alone());
  }

  void work(Instant deadline, std::vector<Report>& reports) {
    const auto reported_before = reports.size();
    while (true) {
      do {
        encode(reports);
        exchange(reports);
      } while (may_encode() && connection_->wants_commands());
      if (reports.size() > reported_before) return;

      const auto give_up_at = is_idle() ? Instant::max() : last_progress_ + settings_.timeout;
      const auto now = Clock::now();
      if (now >= give_up_at) return handle_silence(reports);
      if (now >= deadline) return;
      if (connection_->wait(wakeup_, std::min(deadline, give_up_at))) return wakeup_.clear();
    }
  }

  void encode(std::vector<Report>& reports) {
    if (!may_encode() || !connection_->wants_commands()) return;
    note_server();
    auto& output = connection_->output();
    for (; may_encode() && output.size() < chunk_bytes; queued_.pop_front()) {
      const auto& entry = queued_.front();
      if (auto defect = find_defect(*entry.delivery.message)) {
        reports.push_back({entry.delivery.ticket, Outcome::rejected, std::move(*defect)});
      } else {
        append_xadd(output, *entry.delivery.message, settings_);
        is_last_alone_ = entry.goes_alone();
        unanswered_.emplace_back(entry);
      }
    }
    // WAIT holds up the commands behind it, so it comes only after the last chunk.
    const bool is_too_soon = settings_.replicas > 0 && may_encode();
    if (!is_too_soon && (!output.empty() || settings_.replicas > 0) && connection_->append_confirmation()) {
      unanswered_.emplace_back(std::nullopt);
    }
  }

  // Warns if a new connection has reached another server, which `check` has not seen, or a restarted one.
  void note_server() {
    const auto& info = connection_->info();
    if (!std::exchange(is_connection_new_, false) || info.empty()) return;
    const auto former = std::exchange(run_id_, std::string(info_field(info, "run_id")));
    if (former.empty() || former == run_id_) return;
    log::warn("{}: Redis has restarted, or this is another server; it may lack events that were delivered",
              settings_.description);
    for (const auto& risk : find_risks(info, settings_)) log::warn("{}: {}", settings_.description, risk);
  }

  void exchange(std::vector<Report>& reports) {
    try {
      connection_->exchange();
    } catch (const Error&) {
      take_replies(reports);  // replies that came before the failure still count
      throw;
    }
    take_replies(reports);
  }

  void take_replies(std::vector<Report>& reports) {
    const auto awaited = unanswered_.size();
    while (const auto reply = connection_->next_reply()) {
      if (unanswered_.empty()) throw Error("a reply that nothing asked for: {}", printable(text_of(*reply)));
      if (const auto entry = unanswered_.front()) {
        take_xadd_reply(*entry, *reply, reports);
      } else {
        if (const auto problem = find_confirmation_problem(*reply, settings_)) {
          throw ServerDown("{}", refusal_.value_or(*problem));
        }
        for (const auto& stored : unconfirmed_)
          reports.push_back({stored.delivery.ticket, Outcome::delivered});
        unconfirmed_.clear();
      }
      unanswered_.pop_front();
      // The connection is dropped after an OOM, because Redis keeps a buffer of the large entry's size for
      // it, which would leave others no room.
      if (!refusal_ && error_code(*reply) == "OOM") throw Error("out of memory");
      // After a refusal the connection is dropped, since a new one may reach a new primary. The entries
      // before the refusal get their confirmation first.
      if (refusal_ && (unconfirmed_.empty() || unanswered_.empty())) throw ServerDown("{}", *refusal_);
    }
    if (unanswered_.size() < awaited) last_progress_ = Clock::now();
  }

  void take_xadd_reply(const Entry& entry, const redisReply& reply, std::vector<Report>& reports) {
    const auto ticket = entry.delivery.ticket;
    if (reply.type == REDIS_REPLY_ERROR && !refusal_) {
      const auto outcome = outcome_of(reply, entry.is_large);
      if (outcome != Outcome::down) return reports.push_back({ticket, outcome, printable(text_of(reply))});
      refusal_ = "XADD is refused: " + printable(text_of(reply));
    }
    if (refusal_) {
      reports.push_back({ticket, Outcome::down, describe(*refusal_)});
    } else if (!is_entry_id(reply)) {
      throw Error("the answer to XADD is not an entry's id");
    } else if (connection_->has_confirmation()) {
      unconfirmed_.push_back(entry);
    } else {
      reports.push_back({ticket, Outcome::delivered});
    }
  }

  // Reports every entry as down, and keeps the connection whose entries the replicas lack. Since Redis 7.2,
  // WAIT covers only its own connection's writes. On a new one it would pass, and each retry add duplicates.
  void handle_lag(std::string_view cause, std::vector<Report>& reports) {
    const auto now = Clock::now();
    if (connection_->is_logged_in()) {
      keep_until_ = now + max_lag_on_one_connection;
      unanswered_.pop_front();  // the confirmation that failed
    }
    if (refusal_ || now >= keep_until_)
      return report_all_down(refusal_.value_or(std::string(cause)), reports);
    connection_->await_replicas(unanswered_.size());
    requeue_open_entries();
    report_queued_down(cause, reports);
  }

  // Redis answers in order, so its silence stops every entry, unless a large one is still on its way.
  void handle_silence(std::vector<Report>& reports) {
    const auto cause = fmt::format("no answer for {}", format_duration(settings_.timeout));
    const bool is_for_one = has_lone_entry() && unanswered_.front() && unanswered_.front()->is_large;
    if (!is_for_one) throw ServerDown("{}", cause);
    disconnect();
    blame_first(Outcome::unavailable, cause, reports);
  }

  // After a lost connection, queues its open entries for the next, which also shows whether Redis is down. An
  // entry that keeps losing connections while alone is reported.
  void recover(std::string_view cause, std::vector<Report>& reports) {
    const bool had_lone_entry = has_lone_entry() && (unanswered_.front() || !unconfirmed_.empty());
    disconnect();
    if (!had_lone_entry || queued_.front().lost_connections < 2) return;
    if (!queued_.front().is_large) return blame_first(Outcome::unavailable, cause, reports);
    blame_first(Outcome::failed, fmt::format("{}; see Redis's client-query-buffer-limit", cause), reports);
  }

  // Reports the first queued entry, and puts off the later entries of its key, which must not overtake it.
  void blame_first(Outcome outcome, std::string_view cause, std::vector<Report>& reports) {
    const auto culprit = queued_.front().delivery;
    queued_.pop_front();
    reports.push_back({culprit.ticket, outcome, describe(cause)});
    std::erase_if(queued_, [&](const Entry& entry) {
      if (!culprit.message->key || entry.delivery.message->key != culprit.message->key) return false;
      reports.push_back({entry.delivery.ticket, Outcome::unavailable, "an earlier event of its key failed"});
      return true;
    });
  }

  void disconnect() {
    connection_.reset();
    is_connection_new_ = true;
    refusal_.reset();
    keep_until_ = {};
    requeue_open_entries();
  }

  // Puts the entries that the connection left open back at the front of the queue.
  void requeue_open_entries() {
    last_progress_ = Clock::now();
    for (const auto& entry : unanswered_) {
      if (entry) unconfirmed_.push_back(*entry);
    }
    for (auto& entry : unconfirmed_) ++entry.lost_connections;
    queued_.insert(queued_.begin(), unconfirmed_.begin(), unconfirmed_.end());
    unanswered_.clear();
    unconfirmed_.clear();
  }

  void report_all_down(std::string_view cause, std::vector<Report>& reports) {
    disconnect();
    report_queued_down(cause, reports);
  }

  void report_queued_down(std::string_view cause, std::vector<Report>& reports) {
    const auto error = describe(cause);
    for (const auto& entry : queued_) reports.push_back({entry.delivery.ticket, Outcome::down, error});
    queued_.clear();
  }

  std::string describe(std::string_view cause) const {
    return fmt::format("{}: {}", settings_.description, cause);
  }

  const Settings settings_;
  Wakeup wakeup_;
  std::optional<Connection> connection_;
  bool is_connection_new_ = true;
  std::string run_id_;

  // An entry moves through these three in turn.
  std::deque<Entry> queued_;
  std::deque<std::optional<Entry>> unanswered_;  // nullopt stands for a confirmation
  std::vector<Entry> unconfirmed_;

  bool is_last_alone_ = false;          // whether the entry that was encoded last goes alone
  std::optional<std::string> refusal_;  // an answer on this connection that said that the server is down
  Instant last_progress_;
  Instant keep_until_;  // how long this connection may go on waiting for replicas
};

}  // namespace

std::unique_ptr<Sink> make_sink(Settings settings) {
  return std::make_unique<RedisSink>(std::move(settings));
}

}  // namespace outferry::redis
