#include "sinks/kafka/sender.hpp"

#include <algorithm>
#include <functional>

#include "sinks/kafka/headroom.hpp"
#include "sinks/kafka/producer.hpp"
#include "sinks/kafka/record.hpp"
#include "sinks/kafka/sink.hpp"
#include "sinks/kafka/unreported_sends.hpp"
#include "sinks/kafka/verdict.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::kafka {
namespace {

using namespace std::chrono_literals;
using Admission = StalledPartitions::Admission;

// A partition that answers nothing for this long is stalled. An election is quicker.
constexpr Duration max_silence = 3s;
// How long the records of healthy partitions get to finish before their producer is replaced.
constexpr Duration time_to_finish = 1s;
constexpr Duration review_interval = 100ms;
constexpr Duration pause_between_early_starts = 1s;

// Records that hang are dropped with their producer, and the next producer sends the others. librdkafka
// cannot take back one partition's records, and its own timeout would drop one record and send the next, out
// of order.
class ProducingSender final : public Sender {
 public:
  ProducingSender(Settings settings, Kind kind, const Wakeup& wakeup)
      : settings_(std::move(settings)),
        sends_runs_(kind == Kind::runs),
        patience_(std::min(max_silence, settings_.timeout)),
        wakeup_(wakeup),
        has_started_(sends_runs_) {}

  void add(std::span<const Delivery> deliveries) override { sends_.add(deliveries); }

  Instant produce(std::vector<Report>& reports) override try {
    sends_.sort_by_topic(reports);
    // The first call connects even with nothing to send, so that the first event does not wait up to a second
    // for that.
    if (!producer_ && (!std::exchange(has_started_, true) || !sends_.backlogged().empty()))
      producer_.emplace(settings_, wakeup_);
    produce_backlog(reports);
    return has_unreported() ? review_at_ : Instant::max();
  } catch (const Error& error) {
    report_all_down(error.what(), reports);
    return Instant::max();
  }

  void collect(std::vector<Report>& reports) override try {
    if (!producer_) return;
    take_answers(reports);
    if (producer_) review(reports);
    produce_backlog(reports);
  } catch (const Error& error) {
    report_all_down(error.what(), reports);
  }

  bool is_ready() override try {
    if (!producer_ && Clock::now() >= next_early_start_) {
      next_early_start_ = Clock::now() + pause_between_early_starts;
      // The request makes librdkafka connect now, and not in half a second.
      producer_.emplace(settings_, wakeup_).read_metadata(false, 1ms);
    }
    return producer_ && !replace_at_ && producer_->check_connection() && !producer_->cluster_id().empty();
  } catch (const Error&) {
    return false;
  }

  bool has_unreported() const override { return !sends_.is_empty(); }

 private:
  void produce_backlog(std::vector<Report>& reports) {
    sends_.withdraw_followers(reports);
    if (!producer_ || replace_at_) return;
    const auto now = Clock::now();
    is_queue_full_ = false;
    for (auto* topic_queue : sends_.backlogged()) {
      if (topic_queue->awaited == 0) produce_suspects(*topic_queue, now, reports);
      while (!topic_queue->is_trying_group && topic_queue->suspects.empty() &&
             !topic_queue->waiting.empty() && produce_first(topic_queue->waiting, now, reports)) {
      }
    }
    sends_.withdraw_followers(reports);
    sends_.unlist_finished();
  }

  void produce_suspects(TopicQueue& topic_queue, Instant now, std::vector<Report>& reports) {
    if (std::exchange(topic_queue.has_new_suspects, false)) {
      topic_queue.suspects.sort(Send::is_earlier);
      topic_queue.group_size =
          (topic_queue.is_trying_group ? topic_queue.group_size : topic_queue.suspects.size()) / 2;
    } else if (topic_queue.is_trying_group) {
      topic_queue.group_size *= 2;
    }
    topic_queue.group_size =
        std::min(std::max<std::size_t>(topic_queue.group_size, 1), topic_queue.suspects.size());
    while (topic_queue.awaited < topic_queue.group_size && !topic_queue.suspects.empty() &&
           produce_first(topic_queue.suspects, now, reports)) {
    }
    topic_queue.is_trying_group = topic_queue.awaited > 0;
  }

  // Produces the first send of `source`. Returns false if the send must wait for another's report.
  bool produce_first(std::list<Send>& source, Instant now, std::vector<Report>& reports) {
    auto& send = source.front();
    auto& topic_queue = *send.topic_queue;
    const auto& message = send.message();
    if (sends_.withdraw_if_following(source, send, reports)) return true;
    if (message.key && !topic_queue.held_keys.empty() && topic_queue.held_keys.contains(*message.key))
      return false;
    allowance_.spend(record_bytes(message));
    if (topic_queue.topic == nullptr) topic_queue.topic = producer_->open_topic(std::string(message.topic));

    send.partition.store(RD_KAFKA_PARTITION_UA, std::memory_order_relaxed);
    send.admission.store(Admission::open, std::memory_order_relaxed);
    const auto error =
        message.partition && !send.try_partition(*message.partition)
            ? RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION
            : produce_record(producer_->client(), topic_queue.topic, message, settings_, &send);
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      if (send.admission == Admission::probe) topic_queue.stalled.remove(send.partition);
      if (error == RD_KAFKA_RESP_ERR__FATAL) return false;  // take_answers() replaces the producer
      if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL && !sends_.in_flight().empty()) {
        is_queue_full_ = true;
        return false;
      }
      finish_undelivered(source, send, error, reports);
      return true;
    }
    send.produced_at = now;
    send.is_overdue = false;
    send.holds_key =
        message.key && send.admission == Admission::open && !topic_queue.knows_producer(send.partition, now);
    if (send.holds_key) topic_queue.held_keys.insert(*message.key);
    ++topic_queue.awaited;
    sends_.in_flight().splice(sends_.in_flight().end(), source, send.self);
    return true;
  }

  static void stop_awaiting(Send& send) {
    if (std::exchange(send.is_overdue, true)) return;
    --send.topic_queue->awaited;
    if (send.holds_key) send.topic_queue->held_keys.erase(*send.message().key);
  }

  void take_answers(std::vector<Report>& reports) {
    auto failure = find_failure();
    while (const auto batch = failure ? nullptr : producer_->next_batch()) {
      failure = find_failure();
      if (!failure) failure = settle_batch(batch.get(), reports);
    }
    if (!failure) return;
    log::warn("{}: the producer will be replaced: {}", settings_.description, *failure);
    // A send that has seen two producers fail is given up, since it may be the cause.
    replace_producer([](Send& send) { return std::exchange(send.outlived_producer, true); }, *failure,
                     reports);
  }

  // Why nothing more that this producer reports can be trusted, if so.
  std::optional<std::string> find_failure() {
    char cause[512];
    const auto error = rd_kafka_fatal_error(producer_->client(), cause, sizeof cause);
    if (sends_runs_ && error == RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE) {
      // The producer takes no more records, but the answers for those on their way still count.
      if (!replace_at_) replace_at_ = Clock::now() + time_to_finish;
    } else if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      if (is_about_cluster(error)) throw Error("{}", printable(cause, 400));
      return printable(cause, 400);
    }
    // A change of cluster ends the producer: another cluster may have given our producer's id to someone
    // else, and take our batches for duplicates. The next producer starts from the addresses in the URL
    // again.
    const auto cluster = producer_->cluster_id();
    if (cluster.empty() || cluster == cluster_id_) return std::nullopt;
    const auto former = std::exchange(cluster_id_, cluster);
    if (former.empty()) return std::nullopt;
    return fmt::format("a broker's address now leads to cluster {}, and earlier events went to cluster {}",
                       printable(cluster), printable(former));
  }

  // Handles one batch of delivery reports, and returns a reason to distrust the producer if it finds one.
  // Only an offset from the broker proves that a batch is stored. librdkafka reports success without one for
  // a refused batch whose successor was taken, and for a duplicate sequence number. It then counts on from
  // -1, so only the first record's offset tells.
  std::optional<std::string> settle_batch(rd_kafka_event_t* event, std::vector<Report>& reports) {
    const auto size = rd_kafka_event_message_count(event);
    const auto* record = rd_kafka_event_message_next(event);
    if (record == nullptr) return std::nullopt;
    auto& topic_queue = *send_of(*record).topic_queue;
    auto& partition = topic_queue.partitions[record->partition];
    const bool has_offsets = record->err == RD_KAFKA_RESP_ERR_NO_ERROR && record->offset >= 0;
    if (has_offsets && record->offset < partition.next_offset) {
      // A broker that takes a batch for a repeat answers with the offset of the earlier one.
      return fmt::format(
          "topic {}, partition {} went back from offset {} to {}; if it was made anew or truncated, it has "
          "lost delivered events",
          send_of(*record).message().topic, record->partition, partition.next_offset, record->offset);
    }
    if (has_offsets) partition.next_offset = record->offset + static_cast<std::int64_t>(size);
    answered_at_ = partition.answered_at = Clock::now();

    for (; record != nullptr; record = rd_kafka_event_message_next(event)) {
      auto& send = send_of(*record);
      stop_awaiting(send);
      if (send.admission != Admission::closed) topic_queue.stalled.remove(send.partition);
      if (has_offsets && record->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        sends_.finish(sends_.in_flight(), send, {send.delivery.ticket, Outcome::delivered}, reports);
      } else if (record->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        sends_.fail(sends_.in_flight(), send, "the broker gave the record no offset, so it is sent again",
                    reports);
        reports.back().is_unconfirmed = true;
      } else if (size > 1 && !sends_runs_ && judge(record->err, send.message()).is_for_batch) {
        topic_queue.suspects.splice(topic_queue.suspects.end(), sends_.in_flight(), send.self);
        topic_queue.has_new_suspects = true;
        sends_.list_backlog(topic_queue);
      } else {
        finish_undelivered(sends_.in_flight(), send, record->err, reports);
      }
    }
    return std::nullopt;
  }

  static Send& send_of(const rd_kafka_message_t& record) {
    return *static_cast<Send*>(static_cast<Placement*>(record._private));
  }

  static Report report_of(const Send& send, rd_kafka_resp_err_t error) {
    const auto topic = send.message().topic;
    if (send.admission == Admission::closed) {
      return {send.delivery.ticket, Outcome::unavailable,
              fmt::format("topic {}: partition {} has stopped answering; check its leader and its in-sync "
                          "replicas",
                          topic, send.partition.load())};
    }
    const auto verdict = judge(error, send.message());
    return {send.delivery.ticket, verdict.outcome,
            fmt::format("topic {}: {}{}", topic, rd_kafka_err2str(error), verdict.hint)};
  }

  void finish_undelivered(std::list<Send>& source, Send& send, rd_kafka_resp_err_t error,
                          std::vector<Report>& reports) {
    if (sends_runs_) return sends_.fail(source, send, rd_kafka_err2str(error), reports);
    sends_.finish(source, send, report_of(send, error), reports);
  }

  // Looks for what has had no answer. Throws Error if no broker can be reached, or memory is short.
  void review(std::vector<Report>& reports) {
    const auto now = Clock::now();
    if (now < review_at_) return;
    review_at_ = now + review_interval;
    require_memory();  // even an idle producer allocates, so it must not outlast the spare memory
    const bool is_connected = producer_->check_connection();
    if (!replace_at_ && producer_->has_used_stale_files()) replace_at_ = now + time_to_finish;
    if (sends_.in_flight().empty()) {
      if (replace_at_ || sends_.has_too_many_topics()) drop_producer();
      return;
    }

    const auto waited = now - sends_.in_flight().front().produced_at;
    if (!is_connected) {
      if (producer_->is_unreachable() || waited >= settings_.timeout) {
        throw Error("no connection to any broker{}", producer_->explanation());
      }
      return;
    }
    const auto hanging = mark_overdue(now);
    // The producer is replaced before the timeout if records that hang leave the others no room.
    const bool is_crowded = hanging >= max_in_flight / 2 || (hanging > 0 && is_queue_full_);
    if (!replace_at_ && (waited >= settings_.timeout || (is_crowded && now - answered_at_ >= patience_))) {
      replace_at_ = now + time_to_finish;
    }
    if (replace_at_ && (now >= *replace_at_ || std::ranges::all_of(sends_.in_flight(), &Send::is_overdue))) {
      const auto cause = fmt::format(
          "no acknowledgement for {}; check the partition's leader and its in-sync "
          "replicas{}",
          format_duration(std::chrono::floor<std::chrono::milliseconds>(waited)), producer_->explanation());
      replace_producer(std::mem_fn(&Send::is_overdue), cause, reports);
    }
  }

  // Marks the records that are overdue, and returns their number, not counting probes.
  std::size_t mark_overdue(Instant now) {
    std::size_t count = 0;
    for (auto& send : sends_.in_flight()) {
      if (now - send.produced_at < patience_) break;
      const auto partition = send.partition.load();
      const bool is_silent = now - send.topic_queue->partitions[partition].answered_at >= patience_;
      if (!is_silent && now - send.produced_at < settings_.timeout) continue;
      if (is_silent && partition != RD_KAFKA_PARTITION_UA) send.topic_queue->stalled.add(partition);
      // The rest of its run must not follow it to a partition that may take a later batch first.
      if (sends_runs_ && send.holds_key) sends_.note_failed_key(send);
      stop_awaiting(send);
      if (send.admission == Admission::open) ++count;
    }
    return count;
  }

  // Drops the producer. The sends in flight that `is_given_up` selects fail, and the rest wait for the next
  // producer.
  template <typename Predicate>
  void replace_producer(Predicate is_given_up, std::string_view cause, std::vector<Report>& reports) {
    drop_producer();
    // Every send of a run fails, since an earlier one may have been reported as failed already.
    sends_.fail_if(
        sends_.in_flight(), [&](Send& send) { return sends_runs_ || is_given_up(send); }, cause, reports);
    sends_.requeue();
  }

  void drop_producer() {
    producer_.reset();
    replace_at_.reset();
    sends_.forget_producer();
  }

  void report_all_down(std::string_view cause, std::vector<Report>& reports) {
    drop_producer();
    sends_.report_all_down(fmt::format("{}: {}", settings_.description, cause), reports);
  }

  const Settings settings_;
  const bool sends_runs_;
  const Duration patience_;
  const Wakeup& wakeup_;
  bool has_started_;
  Instant next_early_start_;
  std::string cluster_id_;

  UnreportedSends sends_;
  MemoryAllowance allowance_;
  bool is_queue_full_ = false;
  Instant answered_at_;
  Instant review_at_;
  std::optional<Instant> replace_at_;  // nothing is produced until then
  std::optional<Producer> producer_;   // last, because its threads read the sends
};

}  // namespace

std::unique_ptr<Sender> make_sender(Settings settings, Sender::Kind kind, const Wakeup& wakeup) {
  if (kind == Sender::Kind::runs) {
    settings.properties.emplace_back("enable.gapless.guarantee", "true");
    // librdkafka goes on past a batch that has used up its retries, even with that guarantee.
    settings.properties.emplace_back("retries", std::to_string(INT32_MAX));
  }
  return std::make_unique<ProducingSender>(std::move(settings), kind, wakeup);
}

}  // namespace outferry::kafka
