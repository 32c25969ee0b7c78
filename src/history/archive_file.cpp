#include "history/archive_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <set>
#include <utility>

#include "history/archive_line.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/handle.hpp"
#include "support/moment.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::history {
namespace {

namespace fs = std::filesystem;
using GzipFile = Handle<gzFile_s, gzclose>;

constexpr std::string_view suffix = ".jsonl.gz";
constexpr std::string_view unfinished_prefix = ".unfinished-";
constexpr unsigned block_bytes = 256 << 10;

std::string last_failure() { return std::generic_category().message(errno); }

// A time to the second, and with no colon, which some file systems forbid.
std::string time_in_name(Timestamp time) {
  auto text = rfc3339(time).substr(0, 19) + 'Z';
  std::ranges::replace(text, ':', '.');
  return text;
}

std::optional<Timestamp> time_from_name(std::string_view part) {
  std::string text(part);
  std::ranges::replace(text, '.', ':');
  return parse_timestamp(text);
}

// The name includes a checksum, so that only a file of the same content is ever replaced.
std::string name_for(const std::string& outbox_id, std::span<const Event> events, uLong checksum) {
  const auto [oldest, newest] =
      std::ranges::minmax_element(events, {}, [](const Event& event) { return event.record.created_at; });
  return fmt::format("{}_{}_{}_{}_{}_{:08x}{}", time_in_name(oldest->record.created_at),
                     time_in_name(newest->record.created_at), outbox_id, events.front().record.seq,
                     events.back().record.seq, checksum, suffix);
}

ArchiveFile describe(const fs::path& path) {
  const auto name = path.filename().string();
  const auto parts = split(name, '_');
  if (parts.size() != 6) return {path};
  const auto oldest = time_from_name(parts[0]);
  const auto newest = time_from_name(parts[1]);
  const auto first = parse_integer(parts[3]);
  const auto last = parse_integer(parts[4]);
  if (!oldest || !newest || !first || !last) return {path};
  return {path, std::string(parts[2]), *oldest, *newest + std::chrono::seconds(1), *first, *last};
}

using WriteText = std::function<void(std::string_view)>;

// Makes a file in the folder of what `produce` writes, and names it by `name_of` the content's checksum once
// it is on disk. After a failure, nothing of it is left.
void write_whole_file(const fs::path& folder, const std::function<void(const WriteText&)>& produce,
                      const std::function<std::string(uLong)>& name_of) {
  const auto unfinished = folder / fmt::format("{}{:08x}", unfinished_prefix, std::random_device()());
  const auto require = [&](bool has_worked) {
    if (has_worked) return;
    throw Error(
        "cannot write to the archive in {}: {}; these events stay where they are until it can be written",
        folder.string(), last_failure());
  };
  try {
    const Descriptor file(open(unfinished.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
    require(static_cast<bool>(file));
    GzipFile gzip(gzdopen(fcntl(file.get(), F_DUPFD_CLOEXEC, 0), "wb3"));
    require(gzip && gzbuffer(gzip.get(), block_bytes) == 0);
    uLong checksum = 0;
    produce([&](std::string_view text) {
      checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(text.data()), text.size());
      require(gzfwrite(text.data(), 1, text.size(), gzip.get()) == text.size());
    });
    require(gzclose(gzip.release()) == Z_OK && fsync(file.get()) == 0);
    const auto path = folder / name_of(checksum);
    // A file that is replaced keeps its owner and mode, so that relays can still read it.
    if (struct stat old{}; stat(path.c_str(), &old) == 0) {
      require(fchmod(file.get(), old.st_mode) == 0 &&
              (geteuid() != 0 || fchown(file.get(), old.st_uid, old.st_gid) == 0));
    }
    require(rename(unfinished.c_str(), path.c_str()) == 0);
  } catch (...) {
    unlink(unfinished.c_str());
    throw;
  }
  sync_folder(folder);
}

std::vector<ArchiveFile> list_folder(const fs::path& folder) {
  std::error_code error;
  std::vector<ArchiveFile> files;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().string().ends_with(suffix)) files.push_back(describe(entry.path()));
  }
  if (error) throw ConfigError("cannot read the archive {}: {}", folder.string(), error.message());
  return files;
}

// The next piece of the content, which is empty at its end. Throws Error with a cause that completes "the
// file is damaged: ".
std::string_view read_block(gzFile gzip, std::string& buffer) {
  buffer.resize(block_bytes);
  const int size = gzread(gzip, buffer.data(), block_bytes);
  int code = Z_OK;
  gzerror(gzip, &code);
  if (code == Z_MEM_ERROR) throw std::bad_alloc();
  if (code == Z_ERRNO) throw Error("{}", last_failure());
  if (code != Z_OK) throw Error("{}", code == Z_BUF_ERROR ? "it is cut short" : "its content is corrupt");
  if (gzdirect(gzip) != 0) throw Error("it is not in gzip format");
  return std::string_view(buffer).substr(0, size);
}

void read_lines(gzFile gzip, std::int64_t max_event_bytes,
                const std::function<void(std::string_view)>& visit) {
  std::string buffer;
  ArchiveLineAssembler unfinished(max_event_bytes);
  std::int64_t number = 1;
  for (auto text = read_block(gzip, buffer); !text.empty(); text = read_block(gzip, buffer)) {
    try {
      for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n'), ++number) {
        if (unfinished.is_empty()) {
          visit(text.substr(0, end));
        } else {
          unfinished.append(text.substr(0, end));
          visit(std::exchange(unfinished, ArchiveLineAssembler(max_event_bytes)).finish());
        }
        text.remove_prefix(end + 1);
      }
      unfinished.append(text);
    } catch (const Error& error) {
      throw Error("at line {}, {}", number, error.what());
    }
  }
  if (!unfinished.is_empty()) throw Error("its last line has no end");
}

}  // namespace

void sync_folder(const fs::path& folder) {
  const Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened || fsync(opened.get()) != 0) throw Error("cannot sync {}: {}", folder.string(), last_failure());
}

void write_archive_file(const fs::path& folder, const std::string& outbox_id, std::span<const Event> events,
                        const ReadPiece& read_piece) {
  const auto produce = [&](const WriteText& write) {
    for (const Event& event : events) write_archive_line(event.record, read_piece, write);
  };
  write_whole_file(folder, produce, [&](uLong checksum) { return name_for(outbox_id, events, checksum); });
}

// Lines are copied as bytes, in pieces, so that the other events stay as they were, however large.
void remove_archive_lines(const fs::path& path, const std::set<std::int64_t>& numbers) {
  const GzipFile gzip(gzopen(path.c_str(), "rbe"));
  if (!gzip) throw Error("cannot read {}: {}", path.string(), last_failure());
  const auto produce = [&](const WriteText& write) {
    std::string buffer;
    std::int64_t number = 0;
    for (auto text = read_block(gzip.get(), buffer); !text.empty(); text = read_block(gzip.get(), buffer)) {
      while (!text.empty()) {
        const auto piece = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
        if (!numbers.contains(number)) write(piece);
        if (piece.ends_with('\n')) ++number;
        text.remove_prefix(piece.size());
      }
    }
  };
  write_whole_file(path.parent_path(), produce, [&](uLong /*checksum*/) { return path.filename().string(); });
}

void remove_unfinished_files(const fs::path& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with(unfinished_prefix)) fs::remove(entry.path());
  }
}

std::vector<ArchiveFile> list_own_archive_files(const fs::path& folder, const std::string& outbox_id) {
  auto files = list_folder(folder);
  std::erase_if(
      files, [&](const ArchiveFile& file) { return !file.outbox_id.empty() && file.outbox_id != outbox_id; });
  return files;
}

std::vector<ArchiveFile> list_archive_files(const fs::path& path, const std::string& outbox_id) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return {describe(path)};
  auto files = list_folder(path);
  std::set<std::string> outboxes;
  for (const ArchiveFile& file : files) {
    if (!file.outbox_id.empty()) outboxes.insert(file.outbox_id);
  }
  if (files.empty()) throw ConfigError("{} holds no {} files", path.string(), suffix);
  if (outboxes.size() > 1 && !outboxes.contains(outbox_id)) {
    throw ConfigError(
        "{} holds the archives of several other outboxes; move one's files to a folder of their own",
        path.string());
  }
  std::erase_if(files, [&](const ArchiveFile& file) {
    return outboxes.size() > 1 && !file.outbox_id.empty() && file.outbox_id != outbox_id;
  });
  std::ranges::sort(files, {}, &ArchiveFile::first_seq);
  return files;
}

void read_archive_file(const fs::path& path, std::int64_t max_event_bytes,
                       const std::function<void(const Record&, std::string_view)>& visit) {
  const GzipFile gzip(gzopen(path.c_str(), "rbe"));
  if (!gzip) throw Error("cannot read {}: {}", path.string(), last_failure());
  ArchiveLineParser parser;
  try {
    read_lines(gzip.get(), max_event_bytes, [&](std::string_view line) { visit(parser.parse(line), line); });
  } catch (const Error& error) {
    throw Error("the archive file {} is damaged: {}; restore it, or move it away to replay the rest",
                path.string(), error.what());
  }
}

}  // namespace outferry::history
