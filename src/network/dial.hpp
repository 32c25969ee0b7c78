#pragma once

#include "core/time.hpp"
#include "network/url.hpp"
#include "support/descriptor.hpp"

namespace outferry {

// Opens a TCP connection to the first of the host's addresses that takes one, and returns its non-blocking
// socket. The timeout does not cover the name lookup. Throws Error.
Descriptor dial(const HostPort& server, Duration timeout);

}  // namespace outferry
