#pragma once

#include <map>
#include <optional>
#include <string>

#include "sinks/amqp1/connection.hpp"

namespace outferry::amqp1 {

// Gives Service Bus a token for each audience that a connection uses, and a new one before that expires. The
// protocol is AMQP's claims-based security: requests to the node $cbs.
class Claims {
 public:
  struct Answer {
    std::int64_t status;  // as in HTTP
    std::string text;

    bool is_granted() const { return status / 100 == 2; }
  };

  Claims(Connection& connection, const ServiceBus& service_bus);

  // The last answer about the audience, or nothing until there is one. Asks again if the token has changed
  // or was refused a while ago. Throws if there is no valid token.
  std::optional<Answer> ask(const std::string& audience);

  // Whether the login is known to be good. Throws ConfigError if it is refused, or if there is no token.
  bool is_logged_in();

  // Makes the next ask() about the audience ask the broker.
  void forget(const std::string& audience) { claims_.erase(audience); }

  // False if the event is about another link.
  bool handle(pn_event_t* event);

 private:
  struct Claim {
    std::string token;  // the last that was put
    std::string request;
    Instant asked_at;
    std::optional<Answer> answer;
  };

  void put(const std::string& audience, const auth::Token& token, Claim& claim);
  void take_answer(pn_delivery_t* delivery);

  Connection& connection_;
  const ServiceBus& service_bus_;
  pn_link_t* requests_;
  pn_link_t* answers_;
  std::map<std::string, Claim> claims_;
  std::uint64_t next_request_ = 0;
  Handle<pn_message_t, pn_message_free> message_{pn_message()};
};

}  // namespace outferry::amqp1
