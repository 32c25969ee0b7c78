#pragma once

#include <nats/nats.h>
#include <openssl/evp.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/message.hpp"
#include "sinks/common/headers.hpp"
#include "support/handle.hpp"

namespace outferry::nats {

HeaderRules header_rules();

using NatsMessage = Handle<natsMsg, natsMsg_Destroy>;

// Why the message must not be published, if so. The library sends subjects and header names unchecked.
std::optional<std::string> find_defect(const Message& message);

// The size of the headers and the payload, which is what a server's limits apply to.
std::size_t wire_bytes(const Message& message);

// The most that the headers of an atomic batch add to that.
inline constexpr std::size_t batch_header_bytes = 128;

// Whether a stream's message, given by the base64 of its headers and of its payload, is this one.
bool is_stored_form_of(const Message& message, std::string_view headers_base64,
                       std::string_view payload_base64);

// Gives messages their headers and the ids by which a stream drops repeats.
class Envelope {
 public:
  explicit Envelope(std::string_view source);

  // The deduplication id that depends on the event's id and not on its content, so two events can share it.
  // Relays of every release must compute the same one, or a hand-over between them would store events twice.
  std::string event_id(const Message& message);
  // The deduplication id that covers the content too, and so is equal only for two sends of one event.
  std::string content_id(const Message& message);

  // Adds the message's headers to `copy`. The message must have no defect.
  void add_headers(natsMsg* copy, const Message& message, std::string_view deduplication_id);
  // Makes `copy` the message at this place of an atomic batch, counted from one.
  static void add_batch_headers(natsMsg* copy, const std::string& batch, std::size_t place, bool is_last);

 private:
  void start_hash(const Message& message);
  void hash_field(std::string_view field);
  std::string finish_hash();

  std::string source_;
  Handle<EVP_MD_CTX, EVP_MD_CTX_free> hash_;
  std::string name_;  // the library takes only NUL-terminated text
  std::string value_;
};

}  // namespace outferry::nats
