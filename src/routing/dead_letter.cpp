#include "routing/dead_letter.hpp"

#include <algorithm>
#include <memory>

#include "support/json_object.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

constexpr std::size_t max_name_in_notice = 200;
constexpr std::size_t max_error_in_letter = 1000;
constexpr std::int64_t max_notice_bytes = 64 << 10;

// A dead letter has the pipeline's form of message and its fixed headers, which the sink may need.
Route route_of_letters(Route route) {
  route.topics = route.types = {};
  route.topic_template.clear();
  route.topic_map.clear();
  route.schemas.reset();
  return route;
}

std::string notice_of(const Record& record, const DeathNote& note) {
  JsonObject notice;
  notice.add_text("id", printable(record.id, max_name_in_notice));
  notice.add_text("topic", printable(record.topic, max_name_in_notice));
  if (record.key) notice.add_text("key", printable(*record.key, max_name_in_notice));
  if (!record.type.empty()) notice.add_text("type", printable(record.type, max_name_in_notice));
  notice.add("bytes") += std::to_string(std::max(record.oversize, static_cast<std::int64_t>(record.bytes())));
  notice.add_text("pipeline", note.pipeline);
  notice.add_text("error", printable(note.error, max_error_in_letter));
  return std::move(notice).finish();
}

// The note's headers replace any of the event's own, as when a dead letter was published again and died
// again.
void add_note(Message& message, std::span<const Header> note, Batch& owner) {
  auto* const first = owner.allocate<Header>(message.headers.size() + note.size());
  auto* end = std::uninitialized_copy(message.headers.begin(), message.headers.end(), first);
  end = std::remove_if(first, end, [&](const Header& own) {
    return std::ranges::count(note, lowercase(own.name), &Header::name) > 0;
  });
  message.headers = {first, std::uninitialized_copy(note.begin(), note.end(), end)};
}

}  // namespace

DeadLetterWriter::DeadLetterWriter(const Route& route, const std::string& topic, const SinkTraits& sink,
                                   const std::string& outbox_id, std::int64_t max_event_bytes)
    : topic_(topic),
      route_(route_of_letters(route)),
      copies_(route_, sink, outbox_id, max_event_bytes),
      notices_(route_, sink, outbox_id, max_notice_bytes) {}

Batch DeadLetterWriter::write(const Record& record, const DeathNote& note) {
  Batch batch;
  const auto keep = [&](std::optional<std::string_view> text) { return text ? batch.keep(*text) : text; };
  // The time of death tells a broker that deduplicates this letter from the event, and from the letter of an
  // earlier death.
  Record letter{.id = batch.keep(record.id.empty() ? std::to_string(note.died_at_us)
                                                   : printable(record.id, max_name_in_notice)),
                .topic = topic_,
                .payload = batch.keep(notice_of(record, note)),
                .type = "outferry.dead_letter_notice",
                .content_type = "application/json",
                .created_at = wall_time(),
                .resend = note.died_at_us};
  batch.events = {{letter}};
  notices_.route(batch);
  const Event notice = batch.events[0];

  letter = {.id = batch.keep(record.id),
            .topic = topic_,
            .key = keep(record.key),
            .payload = keep(record.payload),
            .type = batch.keep(record.type),
            .content_type = batch.keep(record.content_type),
            .headers = batch.keep(record.headers),
            .created_at = letter.created_at,
            .oversize = record.oversize,
            .resend = letter.resend};
  batch.events = {{letter}};
  copies_.route(batch);
  batch.events.push_back(notice);

  const Header headers[] = {{"outferry-error", batch.keep(trim(printable(note.error, max_error_in_letter)))},
                            {"outferry-attempts", batch.keep(std::to_string(note.attempts))},
                            {"outferry-pipeline", batch.keep(note.pipeline)},
                            {"outferry-topic", batch.keep(printable(record.topic, max_name_in_notice))},
                            {"outferry-created-at", batch.keep(rfc3339(record.created_at))}};
  for (Event& event : batch.events) add_note(event.message, headers, batch);
  return batch;
}

}  // namespace outferry
