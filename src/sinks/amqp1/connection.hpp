#pragma once

#include <proton/condition.h>
#include <proton/connection_driver.h>
#include <proton/message.h>

#include <functional>
#include <string>

#include "network/stream.hpp"
#include "sinks/amqp1/settings.hpp"

namespace outferry::amqp1 {

// Why a peer has refused or closed something.
struct Condition {
  std::string name;  // such as amqp:not-found; may be empty
  std::string text;  // the name and the description, for people

  explicit Condition(pn_condition_t* condition);
};

// One connection with one session. Proton does the protocol, and Stream the socket and TLS, since Proton's
// own TLS cannot verify a certificate for an IP address. One thread uses it. No call blocks but open().
class Connection {
 public:
  using Handler = std::function<void(pn_event_t*)>;

  // The session has ended, perhaps because of one message or link.
  class Ended : public Error {
   public:
    using Error::Error;
  };

  Connection(const Settings& settings, const HostPort& host, Duration connect_timeout);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Waits for the login and the session, and then until `is_ready`, which may throw.
  void open(const Handler& handle, const std::function<bool()>& is_ready);

  // Moves what bytes it can, and passes on the events of links and deliveries. Throws ConfigError for a
  // refused login or certificate, and Error if the connection has ended.
  void exchange(const Handler& handle);

  pollfd watch() { return stream_.watch(!output_.empty()); }
  pn_session_t* session() const { return session_; }
  const std::string& node() const { return node_; }

  // Queues a message on a link that has credit.
  pn_delivery_t* send(pn_link_t* link, pn_message_t* message);

 private:
  void handle_events(const Handler& handle);
  [[noreturn]] void fail_transport();
  void read(const Handler& handle);
  void write();

  std::string node_;
  Instant open_deadline_;
  Stream stream_;
  pn_connection_driver_t driver_{};
  pn_session_t* session_ = nullptr;
  std::string output_;
  std::uint64_t next_tag_ = 0;
};

}  // namespace outferry::amqp1
