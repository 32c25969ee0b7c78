#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"
#include "network/tls_files.hpp"
#include "network/url.hpp"
#include "support/setting.hpp"

namespace outferry::redis {

struct Settings {
  std::string description;
  HostPort server;
  std::int64_t database = 0;
  std::optional<std::string> user;
  std::optional<std::string> password;
  std::optional<TlsFiles> tls;
  Duration timeout;
  std::optional<std::string> max_length;  // in digits, as it is sent
  std::int64_t replicas = 0;              // how many must acknowledge an entry

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options options);
};

}  // namespace outferry::redis
