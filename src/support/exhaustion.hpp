#pragma once

#include <exception>
#include <new>
#include <system_error>

namespace outferry {

// An exception's message. The standard library's own say too little when the process has run out of
// something. Allocates nothing, since memory may be what ran out.
inline const char* explain(const std::exception& error) noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return "out of memory; raise the limit, or lower window_bytes and max_event_bytes";
  }
  if (const auto* system = dynamic_cast<const std::system_error*>(&error)) {
    if (system->code() == std::errc::resource_unavailable_try_again) {
      return "cannot start a thread; raise the limit on processes or on memory";
    }
    if (system->code() == std::errc::too_many_files_open) return "too many open files; raise the limit";
  }
  return error.what();
}

}  // namespace outferry
