// Sends durable messages to an AMQP 1.0 queue with Proton alone, as fast as the broker gives credit.
//   bare_amqp1 URL ADDRESS COUNT
#include <poll.h>
#include <proton/connection.h>
#include <proton/connection_driver.h>
#include <proton/delivery.h>
#include <proton/link.h>
#include <proton/sasl.h>
#include <proton/session.h>
#include <sys/socket.h>

#include "network/dial.hpp"
#include "sinks/amqp1/envelope.hpp"
#include "support/error.hpp"
#include "workload.hpp"

namespace outferry::bench {
namespace {

void fill(pn_message_t* message, const Workload& workload, std::size_t n) {
  pn_message_clear(message);
  pn_message_set_durable(message, true);
  pn_message_set_id(message, amqp1::string_atom(workload.ids[n]));
  pn_message_set_group_id(message, workload.key(n).c_str());
  pn_message_set_subject(message, workload.type.c_str());
  pn_message_set_content_type(message, workload.content_type.c_str());
  amqp1::put_properties(
      message, {{"id", workload.ids[n]}, {"key", workload.key(n)}, {"created_at", workload.created_at}});
  pn_message_set_inferred(message, true);
  pn_data_put_binary(pn_message_body(message), amqp1::bytes_of(workload.payload(n)));
}

void exchange(pn_connection_driver_t& driver, int socket) {
  const auto output = pn_connection_driver_write_buffer(&driver);
  pollfd watched{socket, static_cast<short>(output.size > 0 ? POLLIN | POLLOUT : POLLIN), 0};
  poll(&watched, 1, -1);
  if (const auto size = send(socket, output.start, output.size, 0); size > 0)
    pn_connection_driver_write_done(&driver, size);
  const auto input = pn_connection_driver_read_buffer(&driver);
  const auto size = recv(socket, input.start, input.size, 0);
  if (size == 0) throw Error("the broker closed the connection");
  if (size > 0) pn_connection_driver_read_done(&driver, size);
}

void produce(const Url& url, const char* address, const Workload& workload) {
  const auto socket = dial(url.hosts.front(), std::chrono::seconds(5));
  pn_connection_driver_t driver;
  pn_connection_driver_init(&driver, nullptr, nullptr);
  pn_connection_set_container(driver.connection, "bare");
  pn_connection_set_user(driver.connection, url.user->c_str());
  pn_connection_set_password(driver.connection, url.password->c_str());
  pn_sasl_set_allow_insecure_mechs(pn_sasl(driver.transport), true);
  pn_connection_open(driver.connection);
  auto* session = pn_session(driver.connection);
  pn_session_open(session);
  auto* link = pn_sender(session, "bare");
  pn_terminus_set_address(pn_link_target(link), address);
  pn_link_open(link);

  auto* message = pn_message();
  pn_rwbytes_t buffer{};
  for (std::size_t sent = 0, accepted = 0;; exchange(driver, socket.get())) {
    while (pn_event_t* event = pn_connection_driver_next_event(&driver)) {
      if (pn_event_type(event) != PN_DELIVERY) continue;
      if (pn_delivery_remote_state(pn_event_delivery(event)) != PN_ACCEPTED)
        throw Error("a message was refused");
      pn_delivery_settle(pn_event_delivery(event));
      if (++accepted == workload.ids.size()) return;
    }
    for (; sent < workload.ids.size() && pn_link_credit(link) > 0; ++sent) {
      fill(message, workload, sent);
      pn_delivery(link, pn_dtag(reinterpret_cast<const char*>(&sent), sizeof sent));
      pn_message_send(message, link, &buffer);
    }
  }
}

}  // namespace
}  // namespace outferry::bench

int main(int /*count*/, char** arguments) {
  using namespace outferry;
  Options unused;
  const auto url = parse_url(arguments[1], 5672, unused);
  const bench::Workload workload(std::stoul(arguments[3]));
  bench::print_seconds([&] { bench::produce(url, arguments[2], workload); });
}
