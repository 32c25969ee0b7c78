#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/time.hpp"
#include "sinks/kafka/token_login.hpp"
#include "support/options.hpp"
#include "support/setting.hpp"

namespace outferry::kafka {

struct Settings {
  std::string description;
  std::size_t bootstrap_brokers = 0;
  Duration timeout;
  bool stamps_send_time = false;
  bool takes_runs = true;
  TokenLogin token_login;
  // librdkafka's properties, in order: a later one replaces an earlier.
  std::vector<std::pair<std::string, std::string>> properties;

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options options);
};

}  // namespace outferry::kafka
