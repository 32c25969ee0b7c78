#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "core/time.hpp"
#include "sinks/jsonl/settings.hpp"
#include "support/descriptor.hpp"
#include "support/wakeup.hpp"

namespace outferry::jsonl {

// Where lines go. Failures are thrown as Error, after which the output must be opened anew.
class Output {
 public:
  virtual ~Output() = default;

  // Writes bytes from the front of `lines`, which end with a newline, and returns how many. Returns zero only
  // at the deadline or when `wakeup` is raised.
  virtual std::size_t write(std::string_view lines, const Wakeup& wakeup, Instant deadline) = 0;
  // Makes durable what was written since the last call. False if the destination may not have all of it,
  // because the file was renamed, removed, replaced or truncated meanwhile.
  [[nodiscard]] virtual bool commit() { return true; }
  // True once the path names another file, or none.
  virtual bool is_stale() const { return false; }
};

std::unique_ptr<Output> open_output(const Settings& settings);

// The two kinds that open_output() chooses from.
std::unique_ptr<Output> make_file_output(Descriptor file, const struct stat& status,
                                         const Settings& settings);
std::unique_ptr<Output> make_stream_output(Descriptor stream, const struct stat& status);

// Throws "cannot <action>: <errno's text>".
[[noreturn]] void throw_errno(std::string_view action);

}  // namespace outferry::jsonl
