// The order service: `shop_orders DATABASE_URL PORT`. It knows nothing of the broker.
#include <httplib.h>

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <outferry/pqxx.hpp>

namespace {

using Json = nlohmann::json;

constexpr int default_pay_within_seconds = 15 * 60;

struct Answer {
  int status;
  Json body;
};

std::string expiry_id(long order) { return "order-" + std::to_string(order) + "-expiry"; }

bool is_order(const Json& order) {
  const auto is_count = [&](const char* name) {
    const Json value = order.value(name, Json());
    return value.is_number_unsigned() && value >= 1 && value <= 1'000'000'000;
  };
  if (!order.is_object() || !order.value("sku", Json()).is_string()) return false;
  const std::string sku = order["sku"];
  return !sku.empty() && sku.find('\0') == std::string::npos && is_count("quantity") && is_count("cents") &&
         (!order.contains("pay_within_seconds") || is_count("pay_within_seconds"));
}

// The order, its event and its deadline commit together or not at all.
Answer place(const std::string& database, const Json& request, const std::string& traceparent) {
  if (!is_order(request)) {
    return {400, {{"error", "send a sku, and a quantity, cents and any pay_within_seconds of at least 1"}}};
  }
  const std::string sku = request["sku"];
  const int quantity = request["quantity"];
  const int cents = request["cents"];
  const std::chrono::seconds pay_within(request.value("pay_within_seconds", default_pay_within_seconds));

  pqxx::connection connection(database);
  pqxx::work transaction(connection);
  const auto inserted =
      transaction.exec("INSERT INTO orders (sku, quantity, cents) VALUES (" + transaction.quote(sku) + ", " +
                       transaction.quote(quantity) + ", " + transaction.quote(cents) + ") RETURNING id");
  const auto id = inserted[0][0].as<long>();
  Json order{{"order", id}, {"sku", sku}, {"quantity", quantity}, {"cents", cents}};
  outferry::Event event{
      .topic = "orders", .key = std::to_string(id), .payload = order.dump(), .type = "order.created"};
  if (!traceparent.empty()) event.headers["traceparent"] = traceparent;
  outferry::publish(transaction, event);

  // With the same key, the expiry cannot overtake the event that announces the order.
  event.topic = "unpaid-orders";
  event.type = "order.expired";
  event.id = expiry_id(id);
  outferry::schedule(transaction, event, pay_within);
  transaction.commit();
  return {201, order};
}

// An order is either paid or expires, never both, because cancel is true only if the expiry is never sent.
Answer mark_paid(const std::string& database, long id) {
  pqxx::connection connection(database);
  pqxx::work transaction(connection);
  const std::string of_order = " WHERE id = " + transaction.quote(id);
  const auto found = transaction.exec("SELECT is_paid FROM orders" + of_order + " FOR UPDATE");
  if (found.empty()) return {404, {{"error", "there is no such order"}}};
  if (!found[0][0].as<bool>()) {
    if (!outferry::cancel(transaction, expiry_id(id))) return {409, {{"error", "the order has expired"}}};
    transaction.exec("UPDATE orders SET is_paid = true" + of_order);
  }
  transaction.commit();
  return {200, {{"order", id}, {"paid", true}}};
}

template <typename Work>
void respond(httplib::Response& response, const Work& work) {
  Answer answer{503, {{"error", "the database is unavailable"}}};
  try {
    answer = work();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  response.status = answer.status;
  response.set_content(answer.body.dump(), "application/json");
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "usage: shop_orders DATABASE_URL PORT\n";
    return 2;
  }
  httplib::Server server;
  server.set_payload_max_length(4096);
  server.Post("/orders", [&](const httplib::Request& request, httplib::Response& response) {
    const Json order = Json::parse(request.body, nullptr, false);
    respond(response, [&] { return place(arguments[1], order, request.get_header_value("traceparent")); });
  });
  server.Post(R"(/orders/(\d{1,18})/paid)",
              [&](const httplib::Request& request, httplib::Response& response) {
                respond(response, [&] { return mark_paid(arguments[1], std::stol(request.matches[1])); });
              });
  return server.listen("127.0.0.1", std::stoi(arguments[2])) ? 0 : 1;
}
