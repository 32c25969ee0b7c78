#pragma once

#include <string>

#include "support/file.hpp"
#include "support/options.hpp"
#include "support/setting.hpp"

namespace outferry {

// The TLS settings that every network sink takes under the same names. The server's certificate and
// name are always verified.
struct TlsFiles {
  std::string ca_file;  // empty for the system's authorities
  std::string cert_file;
  std::string key_file;

  static SettingList declared_settings();
  static TlsFiles take(Options& options, bool url_uses_tls);
};

}  // namespace outferry
