#include "support/file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "support/error.hpp"
#include "support/handle.hpp"

namespace outferry {

std::string read_file(const std::string& path, std::size_t max_bytes) {
  const Handle<std::FILE, std::fclose> file(std::fopen(path.c_str(), "rbe"));
  std::string content;
  char chunk[16 << 10];
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    content.append(chunk, std::fread(chunk, 1, sizeof chunk, file.get()));
    if (content.size() > max_bytes) throw ConfigError("{} is over the limit of {} bytes", path, max_bytes);
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw ConfigError("cannot read {}: {}", path, std::generic_category().message(errno));
  }
  return content;
}

std::optional<std::string> find_credential_file_defect(const std::string& path) {
  struct stat status = {};
  if (access(path.c_str(), R_OK) != 0 || stat(path.c_str(), &status) != 0) return "cannot be read";
  // Pipes and devices are refused: each connection reads the file again, and a device may have no end.
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return "is not a regular file";
  if (static_cast<std::size_t>(status.st_size) <= max_credential_file_bytes) return std::nullopt;
  return fmt::format("is over the limit of {} bytes", max_credential_file_bytes);
}

}  // namespace outferry
