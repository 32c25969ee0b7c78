#include "databases/postgres/common/socket.hpp"

#include <poll.h>

#include "support/error.hpp"

namespace outferry::postgres {

Socket::Socket(const Address& address, const Wakeup* cancel, const Keywords& overrides)
    : description_(address.describe()),
      cancel_(cancel != nullptr ? cancel : &never_raised_),
      connection_(address.connect(overrides)) {
  if (address.has_several_hosts()) description_ += fmt::format(" (node {}:{})", PQhost(get()), PQport(get()));
  // A database in SQL_ASCII is read without conversion. It holds bytes of any encoding, and if we asked for
  // UTF-8 the server would fail every read that meets other bytes.
  const char* encoding = PQparameterStatus(get(), "server_encoding");
  if (encoding == nullptr || std::string_view(encoding) != "SQL_ASCII") return;
  Keywords unconverted = overrides;
  unconverted["client_encoding"] = "SQL_ASCII";
  connection_ = address.connect(unconverted);
}

void Socket::require(int succeeded) const {
  if (succeeded == 0) throw Error("{}: {}", description_, last_error(get()));
}

bool Socket::flush() const {
  const int unsent = PQflush(get());
  require(unsent >= 0);
  return unsent > 0;
}

bool Socket::wait(Instant deadline) const {
  const short events = flush() ? POLLIN | POLLOUT : POLLIN;
  const auto ready = cancel_->wait_with(PQsocket(get()), events, deadline);
  if (ready.raised) throw Error("{}: cancelled", description_);
  return ready.events != 0;
}

bool Socket::wait_and_read(Instant deadline) const {
  if (!wait(deadline)) return false;
  require(PQconsumeInput(get()));
  return true;
}

}  // namespace outferry::postgres
