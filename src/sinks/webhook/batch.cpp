#include "sinks/webhook/batch.hpp"

#include "sinks/common/event_json.hpp"
#include "support/encoding.hpp"

namespace outferry::webhook {

BatchMessage::BatchMessage(const Message& first, Followers* followers, JsonValidator& validator)
    : body_(R"({"events":[)") {
  append_event_json(body_, first, validator);
  if (followers != nullptr) {
    for (const Delivery& follower : followers->deliveries)
      append_event_json(body_ += ',', *follower.message, validator);
    followers->carried = followers->deliveries.size();
  }
  body_ += "]}";
  // The id follows from the body, so a receiver that drops repeated ids drops no batch with a new event.
  id_ = "batch_" + to_hex(sha256(body_));
  message_ = {.id = id_,
              .topic = first.topic,
              .key = first.key,
              .payload = body_,
              .content_type = "application/json"};
}

}  // namespace outferry::webhook
