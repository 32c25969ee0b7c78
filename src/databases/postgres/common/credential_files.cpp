#include "databases/postgres/common/credential_files.hpp"

#include <filesystem>
#include <string_view>

#include "support/error.hpp"
#include "support/file.hpp"

namespace outferry::postgres {

void check_credential_files(const Keywords& keywords) {
  Keywords all = with_libpq_defaults(keywords);
  for (const std::string name : {"sslrootcert", "sslcert", "sslkey", "sslcrl", "passfile"}) {
    const std::string& path = all[name];
    // /dev/null is the usual way to turn a default file off, and a key with a colon names an OpenSSL engine.
    if (path.empty() || path == "/dev/null" || (name == "sslrootcert" && path == "system") ||
        (name == "sslkey" && path.find(':') != std::string::npos)) {
      continue;
    }
    // libpq goes on without a file that is missing. That would drop a part of TLS which the URL asks for.
    const bool is_needed = keywords.contains(name) && name != "passfile" && all["sslmode"] != "disable";
    if (std::error_code unreadable; !is_needed && !std::filesystem::exists(path, unreadable)) continue;
    if (const auto defect = find_credential_file_defect(path))
      throw ConfigError("\"{}\" names a file that {}", name, *defect);
  }
}

}  // namespace outferry::postgres
