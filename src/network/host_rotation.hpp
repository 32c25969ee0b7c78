#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/time.hpp"
#include "network/url.hpp"
#include "support/error.hpp"

namespace outferry {

// The nodes of a cluster, any of which takes every message. Each connection starts at the node after the one
// that was tried last, so a relay that leaves a node does not come straight back to it. Copies share the
// turn, and any thread may use them.
class HostRotation {
 public:
  explicit HostRotation(std::vector<HostPort> hosts) : hosts_(std::move(hosts)) {}

  std::size_t size() const { return hosts_.size(); }

  // How long one node may take to accept us, so that a silent one leaves time for the others.
  Duration patience(Duration timeout) const {
    return std::min<Duration>(std::chrono::seconds(size() > 1 ? 3 : 5), timeout / std::ssize(hosts_));
  }

  // Calls `connect` with each node in turn until a call returns. If every node fails, the error has what
  // each call threw, and is a ConfigError if one of those was.
  template <typename Connect>
  void connect(const Connect& connect) const {
    std::string failures;
    bool was_refused = false;
    for (std::size_t tried = 0, first = *turn_; tried < hosts_.size(); ++tried) {
      *turn_ = first + tried + 1;
      try {
        return connect(hosts_[(first + tried) % hosts_.size()]);
      } catch (const Error& error) {
        was_refused = was_refused || dynamic_cast<const ConfigError*>(&error) != nullptr;
        failures.append(failures.empty() ? "" : "; ").append(error.what());
      }
    }
    if (was_refused) throw ConfigError("{}", failures);
    throw Error("{}", failures);
  }

 private:
  std::vector<HostPort> hosts_;
  std::shared_ptr<std::atomic<std::size_t>> turn_ = std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace outferry
