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

struct Login {
  std::optional<std::string> user;
  std::optional<std::string> password;
};

struct Settings {
  std::string description;
  std::vector<HostPort> hosts;          // the primary, the sentinels, or some nodes of a cluster
  std::optional<std::string> sentinel;  // the name under which the sentinels watch the primary
  bool is_cluster = false;              // also set once the one host has redirected, or is a replica
  std::int64_t database = 0;
  Login login;
  Login sentinel_login;
  std::optional<TlsFiles> tls;
  Duration timeout;
  std::optional<std::string> max_length;  // in digits, as it is sent
  std::int64_t replicas = 0;              // how many must acknowledge an entry

  bool finds_primaries() const { return sentinel || is_cluster; }

  // Begins a message about one server.
  std::string describe(const HostPort& server) const {
    return finds_primaries() ? description + ", node " + server.text() : description;
  }

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options options);
};

}  // namespace outferry::redis
