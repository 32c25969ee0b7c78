#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/message.hpp"
#include "network/host_rotation.hpp"
#include "sinks/rabbitmq/amqp.hpp"
#include "sinks/rabbitmq/envelope.hpp"
#include "sinks/rabbitmq/settings.hpp"
#include "support/handle.hpp"

namespace outferry::rabbitmq {

// A logged-in connection with one channel in confirm mode, for one thread. A call that throws leaves it
// unusable. Destroying it discards whatever the kernel has not sent yet.
class Connection {
 public:
  // Tries each host in turn. Throws ConfigError if one refuses us or fails verification, and Error if
  // none answers. The settings must outlive the connection.
  Connection(const Settings& settings, const HostRotation& hosts);

  const std::string& node() const { return node_; }

  int socket() const { return amqp_get_sockfd(state_.get()); }
  std::size_t frame_bytes() const { return amqp_get_frame_max(state_.get()); }

  // Throws ConfigError if the exchange does not exist.
  void require_exchange();
  // Publishes a message, which must have no defect. Blocks while the socket is full, without a deadline.
  void publish(const Message& message);
  // While `hold` is set, the kernel packs messages into full packets, which the broker reads faster.
  void hold_packets(bool hold) const;
  // A frame that has arrived, valid until the next call. Also sends and checks heartbeats.
  std::optional<amqp_frame_t> next_frame();
  // Answers the broker's channel.close and opens the channel anew. Delivery tags start again at 1.
  void reopen_channel();
  // Answers the broker's connection.close, if the broker still listens.
  void accept_close();
  void say_goodbye();

 private:
  void connect(const HostPort& host);
  void listen_for_alert(const HostPort& host);
  void open_socket(const HostPort& host);
  amqp_socket_t* make_tls_socket(const HostPort& host);
  void log_in();
  void open_channel();
  void require(const amqp_rpc_reply_t& reply) const;
  void require(int status) const;

  const Settings& settings_;
  Duration patience_;
  std::string node_;
  std::string peer_;
  Handle<amqp_connection_state_t_, amqp_destroy_connection> state_;
  Envelope envelope_;
};

}  // namespace outferry::rabbitmq
