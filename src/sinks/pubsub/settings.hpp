#pragma once

#include <memory>
#include <optional>
#include <string>

#include "auth/token.hpp"
#include "support/setting.hpp"

namespace outferry::pubsub {

struct Settings {
  std::string description;
  std::string project;
  Endpoint endpoint;
  std::optional<TlsFiles> tls;
  std::shared_ptr<auth::TokenSource> tokens;  // null for an emulator
  bool has_ordering_keys = true;
  std::size_t concurrency = 0;
  Duration timeout{};

  bool is_global() const { return endpoint.server.host == "pubsub.googleapis.com"; }
  std::string path_of(std::string_view topic) const {
    return fmt::format("projects/{}/topics/{}", project, topic);
  }

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options& options);
};

}  // namespace outferry::pubsub
