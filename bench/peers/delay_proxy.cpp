// Forwards a port on loopback to another, and delays the bytes in each direction. It runs until it is killed.
//   delay_proxy PORT TARGET_PORT ONE_WAY_MICROSECONDS

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <deque>
#include <string>
#include <thread>

#include "support/allocator.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/wakeup.hpp"

namespace {

using namespace outferry;

// A sender is held back beyond this, as by a network's window.
constexpr std::size_t max_held_bytes = 8 << 20;
constexpr int on = 1;

template <typename Call>
bool call_with_address(Call call, const Descriptor& socket, const char* port) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(std::stoi(port))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

void carry(int source, int target, Duration delay) {
  setsockopt(target, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const Wakeup never;
  std::deque<std::pair<Instant, std::string>> held;
  std::size_t held_bytes = 0;
  std::string buffer(256 << 10, '\0');
  for (bool is_open = true; is_open || !held.empty();) {
    const Instant due = held.empty() ? Clock::now() + std::chrono::hours(1) : held.front().first;
    if (never.wait_with(is_open && held_bytes < max_held_bytes ? source : -1, POLLIN, due).events != 0) {
      const auto size = recv(source, buffer.data(), buffer.size(), 0);
      is_open = size > 0;
      if (is_open)
        held_bytes += held.emplace_back(Clock::now() + delay, buffer.substr(0, size)).second.size();
    }
    for (; !held.empty() && held.front().first <= Clock::now(); held.pop_front()) {
      const std::string& bytes = held.front().second;
      if (send(target, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) is_open = false;
      held_bytes -= bytes.size();
    }
  }
  shutdown(target, SHUT_RDWR);
}

void link(const Descriptor& client, const char* target_port, Duration delay) {
  const Descriptor server(socket(AF_INET, SOCK_STREAM, 0));
  if (!call_with_address(connect, server, target_port)) return;
  const std::jthread answers(carry, server.get(), client.get(), delay);
  carry(client.get(), server.get(), delay);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: delay_proxy PORT TARGET_PORT ONE_WAY_MICROSECONDS");
  const Duration delay(std::stoi(argv[3]));
  tune_allocator();
  prctl(PR_SET_TIMERSLACK, 1);
  const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (!call_with_address(bind, listener, argv[1]) || listen(listener.get(), SOMAXCONN) != 0)
    throw Error("cannot listen on port {}", argv[1]);
  while (Descriptor client{accept(listener.get(), nullptr, nullptr)})
    std::thread([=, own = std::move(client)] { link(own, argv[2], delay); }).detach();
  throw Error("cannot accept a connection");
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
