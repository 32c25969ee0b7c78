#include "history/archive.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "history/archive_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::history {

namespace fs = std::filesystem;

std::optional<Archive> Archive::take(Options& options, std::string_view name) {
  const auto typed = options.text(name);
  if (!typed) return std::nullopt;
  const auto word = lowercase(*typed);
  if (word == "none" || word == "off") return Archive{};
  if (word == "table" || word == "table:") return Archive{std::string(table)};

  std::string_view path = *typed;
  if (word.starts_with("file:")) {
    path.remove_prefix(word.starts_with("file://") ? 7 : 5);
  } else if (path.find(':') < path.find('/')) {
    path = {};
  }
  if (path.empty() || !is_utf8(path)) {
    options.refuse(name, "must be a folder, `table` for outferry's own archive table, or `none`");
  }
  const auto normal = fs::absolute(path).lexically_normal();
  return Archive{(normal.has_filename() ? normal : normal.parent_path()).string()};
}

std::optional<Archive> Archive::take_target(Options& options) {
  auto archive = take(options, "archive");
  if (archive && archive->place.ends_with(".gz")) {
    options.refuse("archive", "must be a folder, not a file: each batch becomes a .jsonl.gz file in it");
  }
  return archive;
}

void Archive::prepare() const {
  if (!is_path()) return;
  std::error_code error;
  if (fs::create_directories(place, error)) sync_folder(fs::path(place).parent_path());
  if (!error && access(place.c_str(), W_OK | X_OK) != 0) error = {errno, std::generic_category()};
  if (error) throw ConfigError("cannot archive to the folder {}: {}", place, error.message());
}

}  // namespace outferry::history
