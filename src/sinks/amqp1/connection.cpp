#include "sinks/amqp1/connection.hpp"

#include <proton/connection.h>
#include <proton/delivery.h>
#include <proton/link.h>
#include <proton/sasl.h>
#include <proton/session.h>
#include <proton/transport.h>

#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry::amqp1 {
namespace {

using namespace std::chrono_literals;

constexpr pn_millis_t idle_timeout_ms = 60'000;
constexpr std::uint32_t max_frame_bytes = 64 << 10;

std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

Condition::Condition(pn_condition_t* condition) : name(text_or_empty(pn_condition_get_name(condition))) {
  const auto description = text_or_empty(pn_condition_get_description(condition));
  text = name.empty() ? "no reason given" : printable(name, 60);
  if (!description.empty()) text += ": " + printable(description, 300);
}

Connection::Connection(const Settings& settings, const HostPort& host, Duration connect_timeout)
    : node_(host.text()),
      open_deadline_(Clock::now() + connect_timeout),
      stream_(host, connect_timeout, settings.tls) {
  if (pn_connection_driver_init(&driver_, nullptr, nullptr) != 0) throw std::bad_alloc();
  auto* connection = driver_.connection;
  pn_connection_set_container(connection, ("outferry-" + random_token()).c_str());
  pn_connection_set_hostname(
      connection, (settings.virtual_host.empty() ? host.host : "vhost:" + settings.virtual_host).c_str());
  if (settings.user) {
    pn_connection_set_user(connection, settings.user->c_str());
    pn_connection_set_password(connection, settings.password.c_str());
  }
  auto* sasl = pn_sasl(driver_.transport);
  const bool has_certificate = settings.tls && !settings.tls->cert_file.empty() && !settings.service_bus;
  pn_sasl_allowed_mechs(sasl, settings.user ? "PLAIN" : has_certificate ? "EXTERNAL ANONYMOUS" : "ANONYMOUS");
  pn_sasl_set_allow_insecure_mechs(sasl, true);  // Proton does not see our TLS
  pn_transport_set_idle_timeout(driver_.transport, idle_timeout_ms);
  pn_transport_set_max_frame(driver_.transport, max_frame_bytes);
  pn_connection_driver_bind(&driver_);
  pn_connection_open(connection);
  session_ = pn_session(connection);
  pn_session_open(session_);
}

Connection::~Connection() { pn_connection_driver_destroy(&driver_); }

void Connection::open(const Handler& handle, const std::function<bool()>& is_ready) try {
  while ((pn_session_state(session_) & PN_REMOTE_ACTIVE) == 0 || !is_ready()) {
    if (Clock::now() >= open_deadline_) throw Error("no answer in time");
    exchange(handle);
    auto watched = watch();
    poll(&watched, 1, 5);
  }
} catch (const ConfigError& error) {
  throw ConfigError("{}: {}", node_, error.what());
} catch (const Error& error) {
  // RabbitMQ hangs up without a word on a user who may not use the virtual host.
  const bool has_logged_in = pn_sasl_outcome(pn_sasl(driver_.transport)) == PN_SASL_OK;
  throw Error("{}: {}{}", node_, error.what(),
              has_logged_in && (pn_connection_state(driver_.connection) & PN_REMOTE_UNINIT) != 0
                  ? "; check that the virtual host exists and that the user may use it"
                  : "");
}

void Connection::exchange(const Handler& handle) {
  if (!stream_.is_connected()) return;
  pn_transport_tick(driver_.transport, Clock::now().time_since_epoch() / 1ms);
  handle_events(handle);
  read(handle);
  write();
}

void Connection::read(const Handler& handle) {
  char buffer[Stream::read_bytes];
  while (const auto size = stream_.read(buffer)) {
    for (std::string_view rest(buffer, size); !rest.empty();) {
      const auto room = pn_connection_driver_read_buffer(&driver_);
      if (room.size == 0) fail_transport();
      const auto taken = rest.copy(room.start, room.size);
      rest.remove_prefix(taken);
      pn_connection_driver_read_done(&driver_, taken);
      handle_events(handle);
    }
  }
}

void Connection::write() {
  while (true) {
    if (output_.empty()) {
      const auto bytes = pn_connection_driver_write_buffer(&driver_);
      if (bytes.size == 0) return;
      output_.assign(bytes.start, bytes.size);
      pn_connection_driver_write_done(&driver_, bytes.size);
    }
    const auto written = stream_.write(output_);
    if (written == 0) return;
    output_.erase(0, written);
  }
}

void Connection::handle_events(const Handler& handle) {
  while (pn_event_t* event = pn_connection_driver_next_event(&driver_)) {
    switch (pn_event_type(event)) {
      case PN_CONNECTION_REMOTE_CLOSE: {
        const Condition why(pn_connection_remote_condition(driver_.connection));
        const bool has_session = (pn_session_state(session_) & PN_REMOTE_UNINIT) == 0;
        if (!has_session && why.name == "amqp:unauthorized-access")
          throw ConfigError("the broker refuses the login ({}); check the user and its permissions",
                            why.text);
        throw Error("the broker closed the connection ({})", why.text);
      }
      case PN_SESSION_REMOTE_CLOSE:
        throw Ended("the broker ended the session ({})",
                    Condition(pn_session_remote_condition(session_)).text);
      case PN_TRANSPORT_ERROR:
        fail_transport();
      default:
        handle(event);
    }
  }
}

// Proton is never told that the socket has closed, so a failed login here is the broker's verdict.
void Connection::fail_transport() {
  const Condition why(pn_transport_condition(driver_.transport));
  const auto outcome = pn_sasl_outcome(pn_sasl(driver_.transport));
  if (outcome == PN_SASL_AUTH ||
      (why.name == "amqp:unauthorized-access" && outcome != PN_SASL_SYS && outcome != PN_SASL_TEMP))
    throw ConfigError("the broker refuses the login ({}); check the user and the password", why.text);
  // The description of a framing error quotes the peer's bytes, which may be our own login sent back.
  if (why.name == "amqp:connection:framing-error")
    throw Error("the server does not speak AMQP 1.0; check the port, and whether it needs amqp1s://");
  throw Error("the connection failed ({})", why.text);
}

pn_delivery_t* Connection::send(pn_link_t* link, pn_message_t* message) {
  ++next_tag_;
  auto* delivery = pn_delivery(link, pn_dtag(reinterpret_cast<const char*>(&next_tag_), sizeof next_tag_));
  if (pn_message_send(message, link, nullptr) < 0) throw Error("cannot encode a message");
  return delivery;
}

}  // namespace outferry::amqp1
