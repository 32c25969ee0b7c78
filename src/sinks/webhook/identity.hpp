#pragma once

#include <string>

#include "sinks/webhook/settings.hpp"

namespace outferry::webhook {

// The origin and a short digest of the path and query, which may be secret. Parameters that are named like
// credentials are left out, so that rotating one is no change of sink.
std::string identity_of(const Settings& settings);

}  // namespace outferry::webhook
