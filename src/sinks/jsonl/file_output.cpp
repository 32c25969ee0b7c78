// The output to a regular file, which another relay may be appending to: an old leader can wake up in
// mid-batch. Each batch is one append, which the kernel keeps whole, and a torn line is overwritten with
// spaces in place. A lock would let a frozen relay stop the others, and truncating could cut their lines.
#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>

#include "sinks/jsonl/output.hpp"
#include "support/error.hpp"
#include "support/json_validator.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace outferry::jsonl {
namespace {

constexpr off_t block_bytes = 64 << 10;
constexpr off_t max_torn_bytes = 256 << 20;
constexpr std::size_t tail_bytes = 4 << 10;

void sync_folder_of(const std::string& path) {
  std::error_code ignored;  // an empty path fails to open
  const auto folder_path = std::filesystem::canonical(path, ignored).parent_path();
  const Descriptor folder(open(folder_path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || fsync(folder.get()) != 0) throw_errno("sync the file's folder");
}

// Whether the line is the start of a JSON object, or the zeros that a power cut leaves. Anything else is not
// ours to erase.
bool is_torn(std::string_view line) {
  line = trim(line);
  return line.empty() || line.front() == '\0' || (line.front() == '{' && !JsonValidator().accepts(line));
}

class FileOutput final : public Output {
 public:
  FileOutput(Descriptor file, const struct stat& status, const Settings& settings)
      : file_(std::move(file)),
        identity_(status),
        path_(settings.path),
        needs_name_(settings.path || settings.is_redirected_to_named_file) {
    // The file is opened a second time, since a descriptor that appends can write nowhere else.
    editor_ = Descriptor(path_ ? open(path_->c_str(), O_RDWR | O_CLOEXEC)
                               : open("/proc/self/fd/1", O_RDONLY | O_CLOEXEC));
    if (!path_) return;
    if (!editor_) throw_errno("open the file for reading and writing");
    if (is_stale()) throw Error("the file was replaced while it was being opened");
    sync_folder_of(*path_);
  }

  std::size_t write(std::string_view lines, const Wakeup&, Instant) override {
    const std::string_view separator = starts_line(size()) ? "" : "\n";
    const iovec parts[] = {{const_cast<char*>(separator.data()), separator.size()},
                           {const_cast<char*>(lines.data()), lines.size()}};
    const auto written = writev(file_.get(), parts, 2);
    if (written < 0) throw_errno("write");
    // Only a file opened by its path is repaired. Standard output shares its offset with others, so the
    // offset does not tell where this write began.
    if (path_) {
      const auto end = lseek(file_.get(), 0, SEEK_CUR);
      note_append(end - written, end, lines);
      if (size() >= end) mend_before(end - written, std::ssize(separator));
    }
    if (written < std::ssize(separator) + std::ssize(lines)) {
      throw Error("cannot write: the disk is full, or the file has reached a limit");
    }
    return lines.size();
  }

  bool commit() override {
    if (fdatasync(file_.get()) != 0) throw_errno("sync");
    const bool is_removed = needs_name_ && status().st_nlink == 0;
    if (is_removed && !path_)
      throw Error("its file has been removed; restart the relay, or send to file:PATH");
    const auto appended = std::exchange(appended_, {});
    committed_end_ = appended.end;
    return !is_removed && !appended.is_doubtful && holds(appended.tail, appended.end);
  }

  bool is_stale() const override {
    struct stat named {};
    return path_ && (stat(path_->c_str(), &named) != 0 || named.st_ino != identity_.st_ino ||
                     named.st_dev != identity_.st_dev);
  }

 private:
  // What was written since the last commit.
  struct Appended {
    off_t end = 0;
    std::string tail;
    bool is_doubtful = false;
  };

  struct stat status() const {
    struct stat status {};
    if (fstat(file_.get(), &status) != 0) throw_errno("read the file's size");
    return status;
  }

  off_t size() const { return status().st_size; }

  void note_append(off_t begin, off_t end, std::string_view lines) {
    if (begin < std::exchange(committed_end_, 0)) {
      log::warn("{} was truncated, which drops lines written since it was copied; rotate it by renaming",
                *path_);
    }
    const bool was_truncated = begin != appended_.end && !holds(appended_.tail, appended_.end);
    // A write to a renamed file is doubtful too: whoever renamed it may have read it to its end already.
    if (was_truncated || is_stale()) appended_.is_doubtful = true;
    appended_.end = end;
    appended_.tail = lines.substr(lines.size() - std::min(lines.size(), tail_bytes));
  }

  // Whether the file still has these bytes before `end`. The size alone would not show a truncation, since
  // another relay may have filled the file again.
  bool holds(std::string_view bytes, off_t end) const {
    std::string found(bytes.size(), '\0');
    return bytes.empty() ||
           (pread(editor_.get(), found.data(), found.size(), end - std::ssize(bytes)) == std::ssize(bytes) &&
            found == bytes);
  }

  std::string read(off_t begin, off_t end) const {
    std::string bytes(end - begin, '\0');
    if (pread(editor_.get(), bytes.data(), bytes.size(), begin) != end - begin) {
      throw Error("cannot read the file's last line; it may have just been truncated");
    }
    return bytes;
  }

  bool starts_line(off_t offset) const { return offset == 0 || !editor_ || read(offset - 1, offset) == "\n"; }

  off_t start_of_line(off_t offset) const {
    while (offset > 0) {
      const auto begin = std::max<off_t>(offset - block_bytes, 0);
      const auto newline = read(begin, offset).rfind('\n');
      if (newline != std::string::npos) return begin + static_cast<off_t>(newline) + 1;
      offset = begin;
    }
    return 0;
  }

  // Overwrites a torn line before our append with spaces, which then indent our first line. Only after the
  // append is it certain that the line is no write in progress. The separator is overwritten too, having
  // served a reader that follows the file.
  void mend_before(off_t append, off_t separator_bytes) {
    if (separator_bytes == 0 && starts_line(append)) return;
    const auto begin = start_of_line(append);
    if (append - begin > max_torn_bytes || !is_torn(read(begin, append))) {
      if (separator_bytes == 0) throw Error("another program is writing unfinished lines to the file");
      return;
    }
    const std::string spaces(append + separator_bytes - begin, ' ');
    if (pwrite(editor_.get(), spaces.data(), spaces.size(), begin) != std::ssize(spaces)) {
      throw_errno("erase a torn line");
    }
    if (begin < append) log::warn("erased a torn line of {} bytes in {}", append - begin, *path_);
  }

  Descriptor file_;
  Descriptor editor_;  // may be closed for standard output
  struct stat identity_;
  std::optional<std::string> path_;
  bool needs_name_;
  Appended appended_;
  off_t committed_end_ = 0;
};

}  // namespace

std::unique_ptr<Output> make_file_output(Descriptor file, const struct stat& status,
                                         const Settings& settings) {
  return std::make_unique<FileOutput>(std::move(file), status, settings);
}

}  // namespace outferry::jsonl
