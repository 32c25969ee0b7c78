#pragma once

#include <functional>
#include <memory>

#include "core/sink.hpp"
#include "sinks/common/worker_channel.hpp"

namespace outferry {

// A function that connects, calls WorkerChannel::note_connected(), and does the channel's jobs. It returns
// when the channel closes or the connection must be replaced, and throws if the connection fails. It must own
// what it uses, because it may outlive the sink while it waits for a name server or a handshake.
using Serve = std::function<void(const std::shared_ptr<WorkerChannel>&)>;

// A sink for a client library whose calls block. A thread runs `serve` again and again while there are jobs.
// Losing a connection only interrupts the jobs, since one of them may be the cause. The sink is down when
// `serve` throws before it has connected, or throws a ConfigError.
std::unique_ptr<Sink> make_threaded_sink(Serve serve, Duration timeout);

}  // namespace outferry
