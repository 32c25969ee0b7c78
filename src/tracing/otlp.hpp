#pragma once

#include <span>
#include <string>

#include "tracing/settings.hpp"
#include "tracing/span.hpp"

namespace outferry::tracing {

// The body of an OTLP export request, in Protocol Buffers or in JSON as the settings say.
std::string encode_request(const Settings& settings, std::span<const Span> spans);

}  // namespace outferry::tracing
