#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "network/tls_files.hpp"
#include "network/url.hpp"
#include "support/setting.hpp"

namespace outferry::rabbitmq {

struct Settings {
  std::string address;  // for logs
  std::vector<HostPort> hosts;
  std::string vhost;
  std::string user;
  std::string password;
  bool logs_in_by_certificate = false;
  bool uses_tls = false;
  TlsFiles tls;
  std::string exchange;
  bool mandatory = true;
  std::chrono::seconds heartbeat{};
  Duration timeout{};

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options& options);
};

}  // namespace outferry::rabbitmq
