#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tracing/settings.hpp"

namespace outferry::tracing {

// A connection to the collector. For use by one thread.
class Transport {
 public:
  virtual ~Transport() = default;

  // Throws Error unless the collector accepts the request. Gives up soon after `should_give_up` returns true.
  virtual void post(const std::string& body, const std::function<bool()>& should_give_up) = 0;
};

// Does no I/O. Returns null in a build without traces.
std::unique_ptr<Transport> open_transport(const Settings& settings);

}  // namespace outferry::tracing
