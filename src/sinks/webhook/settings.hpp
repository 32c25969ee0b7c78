#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "auth/token.hpp"
#include "network/tls_files.hpp"
#include "support/setting.hpp"

namespace outferry::webhook {

struct Settings {
  std::string origin;  // the scheme, host and port: all of the URL that may be shown
  std::string url;     // without the user and password
  bool uses_tls = false;
  TlsFiles tls;
  std::string proxy;
  std::string authorization;                  // the header's value, or empty
  std::shared_ptr<auth::TokenSource> tokens;  // may be null
  std::vector<std::string> signing_keys;
  // Text that an endpoint may quote in an answer and that no error may repeat.
  std::vector<std::string> confidential;
  std::size_t concurrency = 0;
  std::size_t max_overdue = 0;       // see SinkTraits
  std::optional<std::size_t> batch;  // the most events in a request, if requests have the batch format
  bool keeps_alive = true;
  Duration timeout{};

  static SettingList declared_settings();
  static Settings parse(std::string_view url, Options& options);
};

}  // namespace outferry::webhook
