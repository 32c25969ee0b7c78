#include "sinks/destination.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "sinks/jsonl/settings.hpp"
#include "sinks/jsonl/sink.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::jsonl {
namespace {

// Throws ConfigError unless the path can be written. Creates nothing.
void check_path(const std::string& path) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) throw ConfigError("{} is a folder; name a file", printable(path));
  const auto folder = std::filesystem::path(path).parent_path() / ".";
  const int mode = S_ISREG(status.st_mode) ? R_OK | W_OK : W_OK;
  if ((exists || errno == ENOENT) && access(exists ? path.c_str() : folder.c_str(), mode) == 0) return;
  const auto cause = std::generic_category().message(errno);
  throw ConfigError("cannot write {}: {}; name a file in a folder that exists and that this user may write",
                    printable(path), cause);
}

// Throws ConfigError if standard output was closed. The next thing opened takes its number, and would get our
// lines.
struct stat require_standard_output() {
  struct stat status {};
  if (fstat(STDOUT_FILENO, &status) != 0 || (status.st_mode & S_IFMT) == 0 ||
      (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    throw ConfigError("standard output is closed; redirect it, or send to file:PATH");
  }
  return status;
}

class JsonLinesDestination final : public Destination {
 public:
  explicit JsonLinesDestination(Settings settings) : settings_(std::move(settings)) {
    if (!settings_.path) settings_.is_redirected_to_named_file = require_standard_output().st_nlink > 0;
  }

  std::string describe() const override { return settings_.describe(); }
  std::string identity() const override {
    return settings_.path ? "file:" + std::filesystem::absolute(*settings_.path).lexically_normal().string()
                          : describe();
  }
  SinkTraits traits() const override { return {.cloudevents = {.prefix = "ce_"}}; }

  std::vector<std::string> check() const override {
    if (settings_.path) check_path(*settings_.path);
    return {};
  }

  std::unique_ptr<Sink> open(std::string_view) const override { return make_sink(settings_); }

 private:
  Settings settings_;
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  return std::make_unique<JsonLinesDestination>(Settings::parse(url, std::move(options)));
}

}  // namespace

SinkKind kind() {
  return {.title = "JSON Lines",
          .schemes = {"stdout", "file"},
          .url_forms = "stdout:, file:PATH",
          .settings = Settings::declared_settings(),
          .note = "Options cannot go in the URL, which has no query.",
          .parse = parse};
}

}  // namespace outferry::jsonl
