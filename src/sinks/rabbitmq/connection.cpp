#include "sinks/rabbitmq/connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <iterator>

#include "network/tls_context.hpp"
#include "network/tls_refusal.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::rabbitmq {
namespace {

using namespace std::chrono_literals;

constexpr amqp_channel_t channel = 1;
constexpr Duration alert_time = 500ms;

timeval timeval_of(Duration duration) { return {duration / 1s, duration % 1s / 1us}; }

// Whether NOT_ALLOWED is about a virtual host that is missing or forbidden. The code also covers the limits
// on connections and channels, so any other words are retried. A limit's words follow the user's quoted name.
bool is_lasting_refusal(std::string_view text) {
  return text.ends_with(" not found") ||
         (contains_any(text, {" refused for user '"}) && text.ends_with('\''));
}

template <typename Close>
[[noreturn]] void throw_refusal(std::string_view peer, const void* method) {
  const auto& close = *static_cast<const Close*>(method);
  const auto text = printable(text_of(close.reply_text));
  switch (close.reply_code) {
    case AMQP_ACCESS_REFUSED:
      throw ConfigError("{} refused access ({}); check the user, the password and their permissions", peer,
                        text);
    case AMQP_NOT_ALLOWED:
      if (!is_lasting_refusal(text_of(close.reply_text)))
        throw Error("{} refused the connection: {}", peer, text);
      throw ConfigError("{} refused the virtual host ({}); check the URL's path and the user's permissions",
                        peer, text);
    case AMQP_NOT_FOUND:
      throw ConfigError("{} lacks the exchange ({}); declare it, or set the option exchange", peer, text);
    default:
      throw Error("{} closed the connection: {}", peer, text);
  }
}

}  // namespace

Connection::Connection(const Settings& settings, const HostRotation& hosts)
    : settings_(settings), patience_(hosts.patience(settings.timeout)) {
  hosts.connect([&](const HostPort& host) { connect(host); });
}

void Connection::connect(const HostPort& host) {
  open_socket(host);
  try {
    log_in();
  } catch (const ConfigError&) {
    throw;
  } catch (const Error&) {
    if (settings_.uses_tls) listen_for_alert(host);
    throw;
  }
  open_channel();
}

// Connects without writing, to learn whether the server refuses our certificate. Under TLS 1.3 the refusal
// comes after the handshake, and its reset can fail our first write before we have read why.
void Connection::listen_for_alert(const HostPort& host) {
  open_socket(host);
  amqp_frame_t frame{};
  auto patience = timeval_of(alert_time);
  const int status = amqp_simple_wait_frame_noblock(state_.get(), &frame, &patience);
  if (status != AMQP_STATUS_TIMEOUT) require(status);
}

void Connection::open_socket(const HostPort& host) {
  node_ = host.text();
  peer_ = "RabbitMQ at " + node_;
  state_.reset(amqp_new_connection());
  if (!state_) throw std::bad_alloc();
  auto* transport = settings_.uses_tls ? make_tls_socket(host) : amqp_tcp_socket_new(state_.get());
  if (transport == nullptr) throw std::bad_alloc();

  auto patience = timeval_of(patience_);
  amqp_set_handshake_timeout(state_.get(), &patience);
  amqp_set_rpc_timeout(state_.get(), &patience);
  ERR_clear_error();
  const int status = amqp_socket_open_noblock(transport, host.host.c_str(), host.port, &patience);
  if (status == AMQP_STATUS_SOCKET_ERROR) throw Error("cannot connect to {}", peer_);
  require(status);
  const linger discard_on_close{1, 0};
  setsockopt(socket(), SOL_SOCKET, SO_LINGER, &discard_on_close, sizeof discard_on_close);
}

amqp_socket_t* Connection::make_tls_socket(const HostPort& host) {
  auto* transport = amqp_ssl_socket_new(state_.get());
  if (transport == nullptr) throw Error("cannot set up TLS");
  auto* context = static_cast<SSL_CTX*>(amqp_ssl_socket_get_context(transport));
  configure_tls(context, settings_.tls);
  amqp_ssl_socket_set_verify_peer(transport, 1);
  // The library matches names only, so an IP address is left to OpenSSL's check of the chain.
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_CTX_get0_param(context), host.host.c_str()) == 1;
  amqp_ssl_socket_set_verify_hostname(transport, is_address ? 0 : 1);
  return transport;
}

void Connection::log_in() {
  // Without this capability, the broker stops reading in an alarm and does not say why.
  amqp_table_entry_t blocked{bytes_of("connection.blocked"), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}};
  amqp_table_entry_t entries[] = {
      {bytes_of("capabilities"), {AMQP_FIELD_KIND_TABLE, {.table = {1, &blocked}}}},
      text_entry("connection_name", "outferry")};
  const amqp_table_t properties{std::size(entries), entries};
  const bool external = settings_.logs_in_by_certificate;
  const auto reply =
      amqp_login_with_properties(state_.get(), settings_.vhost.c_str(), AMQP_DEFAULT_MAX_CHANNELS,
                                 AMQP_DEFAULT_FRAME_SIZE, static_cast<int>(settings_.heartbeat.count()),
                                 &properties, external ? AMQP_SASL_METHOD_EXTERNAL : AMQP_SASL_METHOD_PLAIN,
                                 settings_.user.c_str(), settings_.password.c_str());
  require(reply);
}

void Connection::open_channel() {
  amqp_channel_open(state_.get(), channel);
  require(amqp_get_rpc_reply(state_.get()));
  amqp_confirm_select(state_.get(), channel);
  require(amqp_get_rpc_reply(state_.get()));
}

void Connection::reopen_channel() {
  amqp_channel_close_ok_t answer{};
  require(amqp_send_method(state_.get(), channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &answer));
  open_channel();
}

void Connection::require_exchange() {
  // The default exchange always exists, and may not be asked about.
  if (settings_.exchange.empty()) return;
  amqp_exchange_declare(state_.get(), channel, bytes_of(settings_.exchange), amqp_empty_bytes, /*passive=*/1,
                        0, 0, 0, amqp_empty_table);
  require(amqp_get_rpc_reply(state_.get()));
}

void Connection::publish(const Message& message) {
  const auto properties = envelope_.wrap(message);
  require(amqp_basic_publish(state_.get(), channel, bytes_of(settings_.exchange), bytes_of(message.topic),
                             settings_.mandatory ? 1 : 0, /*immediate=*/0, &properties,
                             bytes_of(message.payload.value_or(""))));
}

void Connection::hold_packets(bool hold) const {
  const int value = hold ? 1 : 0;
  setsockopt(socket(), IPPROTO_TCP, TCP_CORK, &value, sizeof value);
}

std::optional<amqp_frame_t> Connection::next_frame() {
  amqp_maybe_release_buffers(state_.get());
  amqp_frame_t frame{};
  // The wait is one microsecond, because with exactly zero the library never notices missed heartbeats.
  timeval no_wait{0, 1};
  const int status = amqp_simple_wait_frame_noblock(state_.get(), &frame, &no_wait);
  if (status == AMQP_STATUS_TIMEOUT) return std::nullopt;
  require(status);
  return frame;
}

void Connection::accept_close() {
  amqp_connection_close_ok_t answer{};
  amqp_send_method(state_.get(), 0, AMQP_CONNECTION_CLOSE_OK_METHOD, &answer);
}

void Connection::say_goodbye() { amqp_connection_close(state_.get(), AMQP_REPLY_SUCCESS); }

void Connection::require(const amqp_rpc_reply_t& reply) const {
  if (reply.reply_type == AMQP_RESPONSE_NORMAL) return;
  if (reply.reply_type != AMQP_RESPONSE_SERVER_EXCEPTION) {
    require(reply.library_error);
  } else if (reply.reply.id == AMQP_CONNECTION_CLOSE_METHOD) {
    throw_refusal<amqp_connection_close_t>(peer_, reply.reply.decoded);
  } else if (reply.reply.id == AMQP_CHANNEL_CLOSE_METHOD) {
    throw_refusal<amqp_channel_close_t>(peer_, reply.reply.decoded);
  }
  throw Error("{} gave an unexpected answer", peer_);
}

void Connection::require(int status) const {
  const auto last_error = ERR_peek_last_error();
  const auto refusal = tls_refusal_of(last_error);
  // OpenSSL ends the handshake on a bad certificate, which the library reports as any other failed handshake.
  if (status == AMQP_STATUS_SSL_CONNECTION_FAILED && refusal == TlsRefusal::by_us)
    status = AMQP_STATUS_SSL_PEER_VERIFY_FAILED;
  switch (status) {
    case AMQP_STATUS_OK:
      return;
    case AMQP_STATUS_SSL_PEER_VERIFY_FAILED:
    case AMQP_STATUS_SSL_HOSTNAME_VERIFY_FAILED:
      throw ConfigError(
          "the certificate of {} is not trusted or names another host; check ca_file and the URL's host",
          peer_);
    case AMQP_STATUS_BROKER_UNSUPPORTED_SASL_METHOD:
      throw ConfigError("{} does not offer this way to log in; check the option mechanism", peer_);
    default:
      break;
  }
  if (refusal == TlsRefusal::by_server) {
    throw ConfigError("{} refused the TLS handshake ({}); check cert_file and key_file", peer_,
                      ERR_reason_error_string(last_error));
  }
  throw Error("the connection to {} failed: {}", peer_, amqp_error_string2(status));
}

}  // namespace outferry::rabbitmq
