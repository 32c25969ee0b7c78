#pragma once

#include <hiredis/hiredis.h>

#include <future>
#include <memory>

#include "core/time.hpp"
#include "network/url.hpp"
#include "support/handle.hpp"
#include "support/wakeup.hpp"

namespace outferry::redis {

using Context = Handle<redisContext, redisFree>;

// Opens a TCP connection on a thread of its own, since nothing can interrupt a name lookup. Destroying the
// dialer abandons the attempt.
class Dialer {
 public:
  Dialer(const HostPort& server, Duration timeout);

  int descriptor() const { return finished_->descriptor(); }  // readable once take() has an answer
  // The connection with a non-blocking socket, or null if it is too soon. Throws Error.
  Context take();

 private:
  std::shared_ptr<Wakeup> finished_ = std::make_shared<Wakeup>();
  std::future<Context> result_;
};

}  // namespace outferry::redis
