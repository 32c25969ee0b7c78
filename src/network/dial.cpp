#include "network/dial.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <system_error>

#include "support/error.hpp"
#include "support/handle.hpp"

namespace outferry {
namespace {

// Returns zero, or the code of the error.
int connect_within(int socket, const addrinfo& address, Duration timeout) {
  if (connect(socket, address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  pollfd watched{socket, POLLOUT, 0};
  if (poll(&watched, 1, static_cast<int>(timeout / std::chrono::milliseconds(1))) <= 0) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

// The probes find a dead peer of an idle connection in half a minute, and keep a NAT from forgetting it.
void tune(int socket) {
  const auto set = [&](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 15);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

}  // namespace

Descriptor dial(const HostPort& server, Duration timeout) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = getaddrinfo(server.host.c_str(), std::to_string(server.port).c_str(), &hints, &first))
    throw Error("cannot connect: {}", gai_strerror(code));
  const Handle<addrinfo, freeaddrinfo> owned(first);

  int error = 0;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    // A silent address leaves half of the time to those after it.
    if (address->ai_next != nullptr) timeout /= 2;
    error = socket.get() < 0 ? errno : connect_within(socket.get(), *address, timeout);
    if (error != 0) continue;
    tune(socket.get());
    return socket;
  }
  throw Error("cannot connect: {}", std::generic_category().message(error));
}

}  // namespace outferry
