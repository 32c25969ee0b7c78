#pragma once

#include <memory>

#include "cli/file_secrets.hpp"
#include "sinks/destination.hpp"

namespace outferry::cli {

// Like take_destination(), but the destination follows the files in `to` and in the `sink.` section. Within a
// second or so of a change, its sinks connect anew, at a moment when they have nothing in flight.
std::unique_ptr<Destination> take_rotating_destination(Options& options, const FileSettings& files);

}  // namespace outferry::cli
