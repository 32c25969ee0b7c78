#include "core/open_sends.hpp"

#include <algorithm>

#include "core/entry.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

// A send is overdue after four times the usual latency, plus one of these.
constexpr auto grace_when_overtaken = 30ms;
constexpr auto grace_in_silence = 2s;

constexpr std::size_t overdue_of_hanging_category = 64;
constexpr auto hanging_category_probe_interval = 100ms;

}  // namespace

std::shared_ptr<const Batch> copy_of(const Event& event) {
  auto batch = std::make_shared<Batch>();
  Event& copy = batch->events.emplace_back(event);
  Message& message = copy.message;
  for (auto* text : {&message.id, &message.topic, &message.type, &message.content_type}) {
    *text = batch->keep(*text);
  }
  if (message.key) message.key = batch->keep(*message.key);
  if (message.payload) message.payload = batch->keep(*message.payload);
  if (!message.headers.empty()) {
    auto* headers = batch->allocate<Header>(message.headers.size());
    std::ranges::transform(message.headers, headers, [&](const Header& header) {
      return Header{batch->keep(header.name), batch->keep(header.value)};
    });
    message.headers = {headers, message.headers.size()};
  }
  if (!message.row_values.empty()) {
    auto* values = batch->allocate<std::string_view>(message.row_values.size());
    std::ranges::transform(message.row_values, values, [&](auto value) { return batch->keep(value); });
    message.row_values = {values, message.row_values.size()};
  }
  copy.record = {.id = message.id,
                 .topic = batch->keep(event.record.topic),
                 .key = message.key,
                 .type = batch->keep(event.record.type),
                 .created_at = event.record.created_at,
                 .resend = event.record.resend};
  return batch;
}

Send& OpenSends::begin(Instant now, Entry& entry, const SendStamp& stamp, bool continues_run) {
  if (!continues_run) ++open_runs_;
  if (unused_.empty()) unused_.emplace_front();
  const auto send = unused_.begin();
  timely_.splice(timely_.end(), unused_, send);
  return *send = {.entry = &entry,
                  .stamp = stamp,
                  .began_at = now,
                  .is_in_run = continues_run,
                  .continues_run = continues_run,
                  .self = send};
}

void OpenSends::on_delivered(Instant now, const Send& send) {
  // Each sample is capped, so that a few very slow answers do not hide the sends that hang.
  const auto latency = std::min(now - send.began_at, 8 * usual_latency_ + grace_when_overtaken);
  usual_latency_ += (latency - usual_latency_) / 16;
  if (!hanging_.empty()) hanging_.erase(category_of(*send.entry->event));
}

void OpenSends::end(Send& send) {
  if (!send.continues_run) --open_runs_;
  if (send.is_overdue && !send.continues_run) {
    --overdue_runs_;
    const auto found = hanging_.find(category_of(*send.entry->event));
    if (found != hanging_.end() && --found->second.sends == 0) hanging_.erase(found);
  }
  send.copy.reset();
  unused_.splice(unused_.begin(), send.is_overdue ? overdue_ : timely_, send.self);
}

Instant OpenSends::next_overdue_at(std::uint64_t newest_delivered) const {
  if (timely_.empty()) return Instant::max();
  const Send& oldest = timely_.front();
  const Duration grace = oldest.stamp.number < newest_delivered ? grace_when_overtaken : grace_in_silence;
  return oldest.began_at + 4 * usual_latency_ + grace;
}

Send* OpenSends::take_overdue(Instant now, std::uint64_t newest_delivered) {
  if (now < next_overdue_at(newest_delivered)) return nullptr;
  overdue_.splice(overdue_.end(), timely_, timely_.begin());
  Send& send = overdue_.back();
  send.is_overdue = true;
  send.overdue_at = now;
  if (send.continues_run) return &send;
  ++overdue_runs_;
  Hanging& hanging = hanging_[category_of(*send.entry->event)];
  if (hanging.sends++ == 0) hanging.since = now;
  return &send;
}

bool OpenSends::would_hang(Instant now, const Event& event) {
  if (hanging_.empty()) return false;
  const auto found = hanging_.find(category_of(event));
  if (found == hanging_.end() || found->second.sends < overdue_of_hanging_category) return false;
  if (now < found->second.since + time_to_catch_up) return false;
  if (now < found->second.next_probe_at) return true;
  found->second.next_probe_at = now + hanging_category_probe_interval;
  return false;
}

std::size_t OpenSends::room() const {
  const std::size_t most = max_in_flight_ + std::min(overdue_runs_, max_overdue_);
  return most - std::min(open_runs_, most);
}

}  // namespace outferry
