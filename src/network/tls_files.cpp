#include "network/tls_files.hpp"

namespace outferry {
namespace {

const Setting ca_setting{"ca_file", "FILE",
                         "Authorities for the server's certificate, in place of the system's"};
const Setting cert_setting{"cert_file", "FILE", "A client certificate, in PEM"};
const Setting key_setting{"key_file", "FILE", "The client certificate's key, in PEM"};

}  // namespace

SettingList TlsFiles::declared_settings() { return {ca_setting, cert_setting, key_setting}; }

TlsFiles TlsFiles::take(Options& options, bool url_uses_tls) {
  const auto path = [&](const Setting& setting) {
    auto value = options.text(setting).value_or("");
    if (value.empty()) return value;
    if (!url_uses_tls) options.refuse(setting, "needs the TLS form of the URL's scheme");
    if (const auto defect = find_credential_file_defect(value))
      options.refuse(setting, "names a file that " + *defect);
    return value;
  };
  TlsFiles files{path(ca_setting), path(cert_setting), path(key_setting)};
  if (files.cert_file.empty() != files.key_file.empty()) {
    options.refuse(files.cert_file.empty() ? key_setting : cert_setting, "needs both cert_file and key_file");
  }
  return files;
}

}  // namespace outferry
