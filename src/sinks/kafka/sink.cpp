#include "sinks/kafka/sink.hpp"

#include <algorithm>
#include <deque>
#include <list>
#include <map>

#include "sinks/kafka/producer.hpp"
#include "sinks/kafka/record.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::kafka {
namespace {

// librdkafka never forgets a topic, so a producer that has seen more is replaced when it is next idle.
constexpr std::size_t max_topics = 2000;

struct Verdict {
  Outcome outcome;
  bool is_for_batch = false;  // the broker gives the error to every record that travelled with the culprit
  std::string_view hint;
};

Verdict judge(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return {Outcome::rejected, true,
              "; see the sink's message.max.bytes and the topic's max.message.bytes"};
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      return {Outcome::rejected, true, "; a compacted topic needs a key"};
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      return {Outcome::failed, true, "; the topic limits a record's age, so set timestamp=sent"};
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_UNKNOWN:
      return {Outcome::failed, true};
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return {Outcome::rejected};
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return {Outcome::failed, false, "; create it"};
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
      return {Outcome::failed, false, "; raise queue.buffering.max.kbytes"};
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return {Outcome::unavailable, false, "; allow this user to write to it"};
    default:
      return {Outcome::unavailable};
  }
}

// Only an offset from the broker proves that a record is stored. librdkafka also reports success for a batch
// that the broker refused, if the partition has no state for this producer and takes the next batch.
bool is_stored(const rd_kafka_message_t& record) {
  return record.err == RD_KAFKA_RESP_ERR_NO_ERROR && record.offset >= 0 &&
         rd_kafka_message_status(&record) == RD_KAFKA_MSG_STATUS_PERSISTED;
}

struct Lane;

// Moves between lists by splicing, so its address can travel with the record.
struct Send {
  Delivery delivery;
  Lane* lane;
  std::list<Send>::iterator self;
  Instant produced_at;
};

// One topic's sends. After a refused batch, nothing new is produced until each suspect has gone alone.
struct Lane {
  rd_kafka_topic_t* topic;
  std::list<Send> suspects;
  std::list<Send> waiting;
  std::size_t in_flight = 0;
  bool is_trying_suspect = false;
  bool is_listed = false;  // in backlogged_

  bool has_backlog() const { return !suspects.empty() || !waiting.empty(); }
};

class KafkaSink final : public Sink {
 public:
  explicit KafkaSink(Settings settings) : settings_(std::move(settings)) {}

  void send(std::span<const Delivery> deliveries) override {
    queued_.insert(queued_.end(), deliveries.begin(), deliveries.end());
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    const auto reported_before = reports.size();
    try {
      // Connecting takes up to a second, which the first event should not have to wait for.
      if (!producer_ && (!std::exchange(has_started_, true) || !queued_.empty())) {
        producer_.emplace(settings_, wakeup_);
      }
      sort_into_lanes(reports);
      produce_backlog(reports);
      if (!in_flight_.empty()) deadline = std::min(deadline, give_up_at());
      if (wakeup_.wait_until(reports.size() > reported_before ? Instant{} : deadline)) wakeup_.clear();
      if (producer_) take_events(reports);
      produce_backlog(reports);
      if (!in_flight_.empty() && Clock::now() >= give_up_at()) throw timeout_error();
      if (lanes_.size() > max_topics && in_flight_.empty()) give_up("too many topics", reports);
    } catch (const Error& error) {
      give_up(error.what(), reports);
    }
  }

  void wake() override { wakeup_.raise(); }

 private:
  Instant give_up_at() const { return in_flight_.front().produced_at + settings_.timeout; }

  Error timeout_error() const {
    return Error("no acknowledgement from topic {} for {}{}", in_flight_.front().delivery.message->topic,
                 format_duration(settings_.timeout), last_error_.empty() ? "" : " (" + last_error_ + ")");
  }

  Lane& lane_of(std::string_view topic) {
    if (const auto found = lanes_.find(topic); found != lanes_.end()) return found->second;
    const std::string name(topic);
    return lanes_.emplace(name, Lane{producer_->open_topic(name)}).first->second;
  }

  void list_backlog(Lane& lane) {
    if (!std::exchange(lane.is_listed, true)) backlogged_.push_back(&lane);
  }

  void sort_into_lanes(std::vector<Report>& reports) {
    for (; !queued_.empty(); queued_.pop_front()) {
      const auto delivery = queued_.front();
      if (auto defect = find_defect(*delivery.message)) {
        reports.push_back({delivery.ticket, Outcome::rejected, std::move(*defect)});
        continue;
      }
      auto& lane = lane_of(delivery.message->topic);
      if (unused_.empty()) unused_.emplace_front();
      const auto added = unused_.begin();
      *added = {delivery, &lane, added};
      lane.waiting.splice(lane.waiting.end(), unused_, added);
      list_backlog(lane);
    }
  }

  void produce_backlog(std::vector<Report>& reports) {
    const auto now = Clock::now();
    for (auto* lane : backlogged_) {
      while (lane->has_backlog() && produce_next(*lane, now, reports)) {
      }
      lane->is_listed = lane->has_backlog();
    }
    std::erase_if(backlogged_, [](const Lane* lane) { return !lane->is_listed; });
  }

  // False if the lane must wait for a report.
  bool produce_next(Lane& lane, Instant now, std::vector<Report>& reports) {
    const bool is_suspect = !lane.suspects.empty();
    if (lane.is_trying_suspect || (is_suspect && lane.in_flight > 0)) return false;
    auto& source = is_suspect ? lane.suspects : lane.waiting;
    auto& send = source.front();
    const auto error =
        produce_record(producer_->client(), lane.topic, *send.delivery.message, settings_, &send);
    if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL && !in_flight_.empty()) return false;
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw_if_fatal();
      reports.push_back(report_of(send, error));
      source.pop_front();
      return true;
    }
    send.produced_at = now;
    lane.is_trying_suspect = is_suspect;
    ++lane.in_flight;
    in_flight_.splice(in_flight_.end(), source, source.begin());
    return true;
  }

  void take_events(std::vector<Report>& reports) {
    while (const auto event = producer_->next_event()) {
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_DR) {
        while (const auto* record = rd_kafka_event_message_next(event.get())) {
          settle(*record, reports);
        }
      } else if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR) {
        note_error(event.get());
      }
    }
  }

  // librdkafka recovers from most errors by itself. They explain a timeout that follows.
  void note_error(rd_kafka_event_t* event) {
    throw_if_fatal();
    if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
    const bool is_first = last_error_.empty();
    last_error_ = printable(rd_kafka_event_error_string(event), 400);
    if (is_first && !in_flight_.empty()) log::warn("Kafka: {}", last_error_);
  }

  void throw_if_fatal() const {
    char cause[512];
    if (rd_kafka_fatal_error(producer_->client(), cause, sizeof cause) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw Error("the producer failed and will be replaced: {}", printable(cause, 400));
    }
  }

  void settle(const rd_kafka_message_t& record, std::vector<Report>& reports) {
    auto& send = *static_cast<Send*>(record._private);
    const auto error = record.err;
    auto& lane = *send.lane;
    --lane.in_flight;
    const bool was_alone = std::exchange(lane.is_trying_suspect, false);
    if (is_stored(record)) {
      last_error_.clear();
      reports.push_back({send.delivery.ticket, Outcome::delivered});
    } else if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      reports.push_back({send.delivery.ticket, Outcome::unavailable,
                         fmt::format("topic {}: the broker gave the record no offset, so it is sent again",
                                     send.delivery.message->topic)});
    } else if (throw_if_fatal(); judge(error).is_for_batch && !was_alone) {
      lane.suspects.splice(lane.suspects.end(), in_flight_, send.self);
      return list_backlog(lane);
    } else {
      reports.push_back(report_of(send, error));
    }
    unused_.splice(unused_.begin(), in_flight_, send.self);
  }

  static Report report_of(const Send& send, rd_kafka_resp_err_t error) {
    const auto verdict = judge(error);
    return {
        send.delivery.ticket, verdict.outcome,
        fmt::format("topic {}: {}{}", send.delivery.message->topic, rd_kafka_err2str(error), verdict.hint)};
  }

  // Everything goes at once, so that no record can overtake an earlier one that was given up.
  void give_up(std::string_view cause, std::vector<Report>& reports) {
    producer_.reset();
    const auto error = fmt::format("{}: {}", settings_.description, cause);
    const auto fail = [&](const Delivery& delivery) {
      reports.push_back({delivery.ticket, Outcome::unavailable, error});
    };
    for (const auto& send : in_flight_) fail(send.delivery);
    for (const auto& [name, lane] : lanes_) {
      for (const auto& send : lane.suspects) fail(send.delivery);
      for (const auto& send : lane.waiting) fail(send.delivery);
    }
    std::ranges::for_each(queued_, fail);
    queued_.clear();
    in_flight_.clear();
    backlogged_.clear();
    lanes_.clear();
    last_error_.clear();
  }

  const Settings settings_;
  Wakeup wakeup_;
  std::optional<Producer> producer_;
  bool has_started_ = false;
  std::string last_error_;

  std::deque<Delivery> queued_;
  std::map<std::string, Lane, std::less<>> lanes_;
  std::vector<Lane*> backlogged_;
  std::list<Send> in_flight_;  // oldest first
  std::list<Send> unused_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(Settings settings) {
  return std::make_unique<KafkaSink>(std::move(settings));
}

}  // namespace outferry::kafka
