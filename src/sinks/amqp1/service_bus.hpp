#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "auth/token.hpp"

namespace outferry::amqp1 {

// What Azure's portal gives: Endpoint=sb://HOST/;SharedAccessKeyName=...;SharedAccessKey=...
struct ConnectionString {
  std::string host;  // may have a port
  std::string key_name;
  std::string key;
  std::string signature;  // a ready token, in place of the key
  std::string entity;     // the one queue or topic that the key is for, if any
  bool is_emulator = false;

  // Throws a ConfigError that quotes no value.
  static ConnectionString parse(std::string_view text);
};

// A namespace of Azure Service Bus, which takes a token for each queue or topic in place of a SASL login.
struct ServiceBus {
  // The tokens come from `from_file` if that is set, or else from the connection string, or else from Entra.
  ServiceBus(const std::string& namespace_host, const ConnectionString& login,
             std::shared_ptr<auth::TokenSource> from_file);

  std::string audience_of(std::string_view entity) const { return fmt::format("sb://{}/{}", host, entity); }

  std::string host;
  std::string own_audience;  // all that the login is for
  std::shared_ptr<auth::TokenSource> tokens;
};

}  // namespace outferry::amqp1
