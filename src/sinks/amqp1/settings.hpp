#pragma once

#include <optional>
#include <string>
#include <vector>

#include "network/tls_files.hpp"
#include "sinks/amqp1/service_bus.hpp"
#include "support/setting.hpp"

namespace outferry::amqp1 {

struct Settings {
  std::string description;
  std::vector<HostPort> hosts;
  std::string virtual_host;  // RabbitMQ's; empty for its default and for other brokers
  std::optional<TlsFiles> tls;
  std::optional<std::string> user;
  std::string password;
  std::string capability;  // what a link asks its target to be; may be empty
  std::optional<ServiceBus> service_bus;
  Duration timeout{};

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options& options);
};

}  // namespace outferry::amqp1
