#pragma once

#include <nats/nats.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "network/host_rotation.hpp"
#include "sinks/nats/api.hpp"
#include "sinks/nats/envelope.hpp"
#include "sinks/nats/settings.hpp"
#include "support/handle.hpp"

namespace outferry::nats {

// What a reply is about, encoded as the last token of the reply subject.
struct ReplyTo {
  // A job that was published under one of the envelope's two ids, or with its followers as an atomic batch;
  // or a request to JetStream's API.
  enum class Kind : char { event_id = 'e', content_id = 'c', batch = 'b', request = 'r' };
  Kind kind;
  std::uint64_t number;  // the job's ticket, or the request's number
};

// Receives what the server says. The methods run on the library's threads, possibly even after the connection
// was destroyed.
class Listener {
 public:
  virtual ~Listener() = default;

  // There is no body if the server knows of no subscriber. One message may get several replies.
  virtual void on_reply(ReplyTo to, std::optional<std::string_view> body) = 0;
  // An error that names no message, such as a missing permission.
  virtual void on_complaint(std::string text) = 0;
  virtual void on_close(std::string reason) = 0;
};

// A connection with an inbox for replies. The connection never reconnects, since the library would then send
// what it had buffered, perhaps long after the relay gave up on it. The library's own JetStream publishing is
// not used, because that keeps a copy of each message until it is answered, and some never are.
class Connection {
 public:
  // Throws ConfigError if a server refuses us or fails verification, and Error if none answers.
  Connection(const Settings& settings, const HostRotation& hosts, const std::shared_ptr<Listener>& listener);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  const std::string& node() const { return node_; }

  // Makes a message with a copy of the body, whose replies go to the listener.
  NatsMessage address(std::string_view subject, std::string_view body, std::optional<ReplyTo> reply_to);
  // Publishes the message. Returns false, and no answer will come, if with its headers it exceeds
  // max_payload().
  [[nodiscard]] bool publish(natsMsg* message);
  std::int64_t max_payload() const { return natsConnection_GetMaxPayload(connection_.get()); }
  // Sends what the library would hold back for a millisecond.
  void flush();

  // Waits for JetStream's answer, and gives null if there is none in time. Throws if JetStream is not
  // running.
  Json ask(const Request& request, Duration timeout);

 private:
  void connect(const Settings& settings, const HostPort& host, Duration patience);
  void subscribe_to_replies();
  void require_unless_closed(natsStatus status);

  void* closure_;
  std::string node_;
  Handle<natsConnection, natsConnection_Destroy> connection_;
  Handle<natsSubscription, natsSubscription_Destroy> replies_;
  std::string inbox_;
  std::string subject_;  // the library takes only NUL-terminated text
  std::string reply_subject_;
};

}  // namespace outferry::nats
