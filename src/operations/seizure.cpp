#include "operations/seizure.hpp"

#include <unistd.h>

#include <thread>

#include "config/pipeline.hpp"

namespace outferry::operations {

LeaseTerms seizing_terms(std::string_view command, Duration length) {
  return {.holder = fmt::format("outferry-{}:{}{}", command, getpid(), holder_suffix),
          .length = length,
          .max_event_bytes = default_max_event_bytes,
          .seizes = true};
}

Claim seize(Lease& lease) {
  for (const Instant deadline = Clock::now() + std::chrono::minutes(1); Clock::now() < deadline;) {
    if (auto claim = lease.claim()) return std::move(*claim);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  throw Error("a lease has stayed locked for a minute; stop the pipeline's relays, and try again");
}

}  // namespace outferry::operations
