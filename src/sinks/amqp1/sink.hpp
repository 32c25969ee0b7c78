#pragma once

#include <memory>

#include "core/sink.hpp"
#include "sinks/amqp1/settings.hpp"

namespace outferry::amqp1 {

std::unique_ptr<Sink> make_sink(const Settings& settings, std::string_view source);

// Implements Destination::check(): connects and logs in, and attaches to no address.
void check_login(const Settings& settings);

}  // namespace outferry::amqp1
