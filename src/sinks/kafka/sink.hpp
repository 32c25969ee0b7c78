#pragma once

#include <cstddef>
#include <memory>

#include "core/sink.hpp"
#include "sinks/kafka/settings.hpp"

namespace outferry::kafka {

constexpr std::size_t max_in_flight = 4096;

std::unique_ptr<Sink> make_sink(Settings settings);

}  // namespace outferry::kafka
