// Reserves stock for each order once, and releases it if the order expires unpaid:
// `shop_inventory DATABASE_URL AMQP_URL`.
#include <amqp.h>
#include <amqp_tcp_socket.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>
#include <outferry/pqxx.hpp>
#include <thread>

namespace {

constexpr amqp_channel_t channel = 1;

void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("the broker is unavailable");
}

void require(const amqp_rpc_reply_t& reply) { require(reply.reply_type == AMQP_RESPONSE_NORMAL); }

std::string text_of(amqp_bytes_t bytes) { return {static_cast<const char*>(bytes.bytes), bytes.len}; }

outferry::Outcome handle(pqxx::connection& database, const amqp_message_t& message) {
  const auto order = nlohmann::json::parse(text_of(message.body));
  pqxx::work transaction(database);
  const auto outcome =
      outferry::handle_once(transaction, "inventory", {.id = text_of(message.properties.message_id)}, [&] {
        const std::string id = transaction.quote(order.at("order").get<long>());
        if (text_of(message.properties.type) == "order.expired") {
          transaction.exec("DELETE FROM reservations WHERE order_id = " + id);
        } else {
          transaction.exec("INSERT INTO reservations VALUES (" + id + ", " +
                           transaction.quote(order.at("quantity").get<int>()) + ")");
        }
      });
  transaction.commit();
  return outcome;
}

void subscribe(amqp_connection_state_t broker, std::string url) {
  amqp_connection_info address{};
  require(amqp_parse_url(url.data(), &address) == AMQP_STATUS_OK);
  require(amqp_socket_open(amqp_tcp_socket_new(broker), address.host, address.port) == AMQP_STATUS_OK);
  require(amqp_login(broker, address.vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 30, AMQP_SASL_METHOD_PLAIN,
                     address.user, address.password));
  require(amqp_channel_open(broker, channel) != nullptr);
  require(amqp_basic_qos(broker, channel, 0, 20, 0) != nullptr);
  require(amqp_basic_consume(broker, channel, amqp_cstring_bytes("inventory"), amqp_empty_bytes, 0, 0, 0,
                             amqp_empty_table) != nullptr);
}

// Any failure closes the connection, which gives every unacknowledged message back to the broker.
[[noreturn]] void consume(const std::string& database_url, const std::string& broker_url) {
  pqxx::connection database(database_url);
  const std::unique_ptr<amqp_connection_state_t_, decltype(&amqp_destroy_connection)> broker(
      amqp_new_connection(), amqp_destroy_connection);
  subscribe(broker.get(), broker_url);
  while (true) {
    amqp_maybe_release_buffers(broker.get());
    amqp_envelope_t envelope{};
    require(amqp_consume_message(broker.get(), &envelope, nullptr, 0));
    const std::unique_ptr<amqp_envelope_t, decltype(&amqp_destroy_envelope)> owner(&envelope,
                                                                                   amqp_destroy_envelope);
    const auto outcome = handle(database, envelope.message);
    // Only now that the transaction has committed.
    require(amqp_basic_ack(broker.get(), channel, envelope.delivery_tag, 0) == AMQP_STATUS_OK);
    std::cout << (outcome == outferry::Outcome::handled ? "handled\n" : "duplicate\n") << std::flush;
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "usage: shop_inventory DATABASE_URL AMQP_URL\n";
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  while (true) {
    try {
      consume(arguments[1], arguments[2]);
    } catch (const std::exception& error) {
      std::cerr << "starting again: " << error.what() << '\n';
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
  }
}
