#pragma once

#include <string>

#include "support/file.hpp"
#include "support/options.hpp"

namespace outferry {

// The TLS settings that every network sink takes under the same names. The server's certificate and
// name are always verified.
struct TlsFiles {
  std::string ca_file;  // empty for the system's authorities
  std::string cert_file;
  std::string key_file;

  static TlsFiles take(Options& options, bool url_uses_tls) {
    const auto path = [&](std::string_view name) {
      auto value = options.text(name).value_or("");
      if (value.empty()) return value;
      if (!url_uses_tls) options.refuse(name, "needs the TLS form of the URL's scheme");
      if (const auto defect = find_credential_file_defect(value))
        options.refuse(name, "names a file that " + *defect);
      return value;
    };
    TlsFiles files{path("ca_file"), path("cert_file"), path("key_file")};
    if (files.cert_file.empty() != files.key_file.empty()) {
      options.refuse(files.cert_file.empty() ? "key_file" : "cert_file", "needs both cert_file and key_file");
    }
    return files;
  }
};

}  // namespace outferry
