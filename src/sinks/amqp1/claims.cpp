#include "sinks/amqp1/claims.hpp"

#include <proton/delivery.h>
#include <proton/link.h>

#include "sinks/amqp1/envelope.hpp"
#include "support/text.hpp"

namespace outferry::amqp1 {
namespace {

constexpr const char* claims_node = "$cbs";
constexpr const char* reply_address = "outferry-cbs";
constexpr Duration refusal_life = std::chrono::seconds(1);
constexpr std::int64_t unauthorized = 401;

std::string_view string_at(pn_data_t* data) {
  const auto bytes = pn_data_get_string(data);
  return {bytes.start, bytes.size};
}

Claims::Answer answer_in(pn_data_t* properties) {
  Claims::Answer answer{};
  pn_data_rewind(properties);
  pn_data_next(properties);
  for (pn_data_enter(properties); pn_data_next(properties);) {
    const auto name = string_at(properties);
    pn_data_next(properties);
    if (name == "status-code") answer.status = pn_data_get_int(properties);
    if (name == "status-description") answer.text = printable(string_at(properties), 300);
  }
  answer.text = fmt::format("{} {}", answer.status, answer.text);
  return answer;
}

}  // namespace

Claims::Claims(Connection& connection, const ServiceBus& service_bus)
    : connection_(connection),
      service_bus_(service_bus),
      requests_(pn_sender(connection.session(), "cbs-requests")),
      answers_(pn_receiver(connection.session(), "cbs-answers")) {
  pn_terminus_set_address(pn_link_target(requests_), claims_node);
  pn_terminus_set_address(pn_link_source(answers_), claims_node);
  pn_terminus_set_address(pn_link_target(answers_), reply_address);
  pn_link_open(requests_);
  pn_link_open(answers_);
}

std::optional<Claims::Answer> Claims::ask(const std::string& audience) {
  const auto token = [&] {
    try {
      return service_bus_.tokens->current();
    } catch (const Error& error) {
      throw ConfigError("{}", error.what());  // which takes the sink down, as no message can pass
    }
  }();
  Claim& claim = claims_[audience];
  if (claim.answer && !claim.answer->is_granted() && Clock::now() >= claim.asked_at + refusal_life)
    claim = {};
  if (token && token->secret != claim.token) put(audience, *token, claim);
  return claim.answer;
}

bool Claims::is_logged_in() {
  const auto answer = ask(service_bus_.own_audience);
  if (answer && answer->status == unauthorized) {
    service_bus_.tokens->renew_early();
    throw ConfigError("Service Bus refuses the login ({}); check the key or the identity", answer->text);
  }
  return answer.has_value();
}

void Claims::put(const std::string& audience, const auth::Token& token, Claim& claim) {
  claim = {token.secret, std::to_string(++next_request_), Clock::now(), claim.answer};
  auto* message = message_.get();
  pn_message_clear(message);
  pn_message_set_id(message, string_atom(claim.request));
  pn_message_set_reply_to(message, reply_address);
  const bool is_signature = token.secret.starts_with("SharedAccessSignature ");
  put_properties(message, {{"operation", "put-token"},
                           {"type", is_signature ? "servicebus.windows.net:sastoken" : "jwt"},
                           {"name", audience}});
  pn_data_put_string(pn_message_body(message), bytes_of(token.secret));
  pn_link_flow(answers_, 1);
  connection_.send(requests_, message);
}

bool Claims::handle(pn_event_t* event) {
  auto* link = pn_event_link(event);
  if (link != requests_ && link != answers_) return false;
  const auto type = pn_event_type(event);
  if (type == PN_LINK_REMOTE_CLOSE || type == PN_LINK_REMOTE_DETACH)
    throw Error("the broker closed the link for tokens ({})", Condition(pn_link_remote_condition(link)).text);
  if (type != PN_DELIVERY) return true;
  auto* delivery = pn_event_delivery(event);
  if (link == requests_ && pn_delivery_settled(delivery)) pn_delivery_settle(delivery);
  if (link == answers_ && pn_delivery_readable(delivery) && !pn_delivery_partial(delivery))
    take_answer(delivery);
  return true;
}

void Claims::take_answer(pn_delivery_t* delivery) {
  std::string bytes(pn_delivery_pending(delivery), '\0');
  pn_link_recv(answers_, bytes.data(), bytes.size());
  pn_delivery_update(delivery, PN_ACCEPTED);
  pn_delivery_settle(delivery);
  if (pn_message_decode(message_.get(), bytes.data(), bytes.size()) != 0)
    throw Error("an answer about a token is garbled");
  const auto id = pn_message_get_correlation_id(message_.get());
  for (auto& [audience, claim] : claims_) {
    if (id.type == PN_STRING && claim.request == std::string_view(id.u.as_bytes.start, id.u.as_bytes.size))
      claim.answer = answer_in(pn_message_properties(message_.get()));
  }
}

}  // namespace outferry::amqp1
