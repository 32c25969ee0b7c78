#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "history/archive_line.hpp"

// A folder of gzip JSON Lines files, one for each pruned batch. Only an erasure changes a file once it has
// its name.
namespace outferry::history {

// What a file's name says of its events. A file that was renamed may hold anything.
struct ArchiveFile {
  std::filesystem::path path;
  std::string outbox_id;
  Timestamp oldest = Timestamp::min();
  Timestamp newest = Timestamp::max();
  std::int64_t first_seq = 0;
  std::int64_t last_seq = std::numeric_limits<std::int64_t>::max();
};

// Writes one file, and returns once the file and its name are on disk. After a failure, nothing of it is
// left.
void write_archive_file(const std::filesystem::path& folder, const std::string& outbox_id,
                        std::span<const Event> events, const ReadPiece& read_piece);

// Lists this outbox's files in a folder, or those of the only outbox there, or one file, in the order of
// first_seq.
std::vector<ArchiveFile> list_archive_files(const std::filesystem::path& path, const std::string& outbox_id);

// Calls `visit` for each event. Throws if the file is damaged, which may show only at its end: trust no line
// before this returns. An event that is well over max_event_bytes comes as oversize, without having been in
// memory.
void read_archive_file(const std::filesystem::path& path, std::int64_t max_event_bytes,
                       const std::function<void(const Record&, std::string_view line)>& visit);

// Replaces the file, in one step, with a copy that lacks these lines. The first line has the number 0.
void remove_archive_lines(const std::filesystem::path& path, const std::set<std::int64_t>& numbers);

// Deletes what writers that crashed have left in the folder. A writer that is still at work tries again.
void remove_unfinished_files(const std::filesystem::path& folder);

// Lists the files of a folder that are, or may be, this outbox's.
std::vector<ArchiveFile> list_own_archive_files(const std::filesystem::path& folder,
                                                const std::string& outbox_id);

void sync_folder(const std::filesystem::path& folder);

}  // namespace outferry::history
