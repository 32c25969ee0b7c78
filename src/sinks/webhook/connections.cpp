#include "sinks/webhook/connections.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

namespace outferry::webhook {
namespace {

// Works for IPv4 too, whose address has its port at the same offset.
int local_port(int descriptor) {
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  return getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) == 0 ? ntohs(address.sin6_port)
                                                                                    : 0;
}

int queued_bytes(int descriptor, unsigned long queue) {
  int bytes = 0;
  return ioctl(descriptor, queue, &bytes) == 0 ? bytes : -1;
}

}  // namespace

bool Connections::Socket::has_unread_bytes() const { return queued_bytes(descriptor, SIOCINQ) > 0; }

bool Connections::Socket::is_closed_by_peer() const {
  pollfd socket{descriptor, POLLRDHUP, 0};
  return poll(&socket, 1, 0) > 0;
}

bool Connections::Socket::has_arrived_whole() const { return queued_bytes(descriptor, SIOCOUTQ) == 0; }

void Connections::attach(CURL* handle) {
  curl_easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, on_open);
  curl_easy_setopt(handle, CURLOPT_SOCKOPTDATA, this);
  curl_easy_setopt(handle, CURLOPT_CLOSESOCKETFUNCTION, on_close);
  curl_easy_setopt(handle, CURLOPT_CLOSESOCKETDATA, this);
}

Connections::Socket Connections::find(const Name& name) {
  if (const auto found = used_.find(name); found != used_.end()) return {found->second, true};
  const auto fresh = std::ranges::find(unused_, name.second, local_port);
  if (fresh == unused_.end()) return {};
  return {used_[name] = unused_.extract(fresh).value(), false};
}

int Connections::on_open(void* self, curl_socket_t descriptor, curlsocktype /*purpose*/) {
  static_cast<Connections*>(self)->unused_.insert(descriptor);
  return CURL_SOCKOPT_OK;
}

int Connections::on_close(void* self, curl_socket_t descriptor) {
  auto& connections = *static_cast<Connections*>(self);
  connections.unused_.erase(descriptor);
  std::erase_if(connections.used_, [&](const auto& entry) { return entry.second == descriptor; });
  return close(descriptor);
}

}  // namespace outferry::webhook
