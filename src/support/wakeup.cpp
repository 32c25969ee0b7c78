#include "support/wakeup.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>
#include <thread>
#include <utility>

namespace outferry {
namespace {

void poll_until(std::span<pollfd> watched, Instant deadline) {
  using namespace std::chrono_literals;
  while (true) {
    const auto left = std::max(deadline - Clock::now(), Clock::duration::zero());
    const timespec timeout{left / 1s, left % 1s / 1ns};
    if (ppoll(watched.data(), watched.size(), &timeout, nullptr) >= 0) return;
    if (errno == EINTR) continue;
    // ppoll() failed: the kernel is short of memory, or the limit on descriptors is too low. The call waits
    // for the shortage to pass instead of throwing, because threads wait where they could not handle an
    // exception.
    if (left == 0s) return;
    std::this_thread::sleep_for(std::min<Clock::duration>(left, 10ms));
  }
}

}  // namespace

Wakeup::Wakeup() : Wakeup(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

Wakeup::Wakeup(int descriptor) : descriptor_(descriptor) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

Wakeup::~Wakeup() { close(descriptor_); }

void Wakeup::raise() const { eventfd_write(descriptor_, 1); }

void Wakeup::clear() const {
  eventfd_t count = 0;
  eventfd_read(descriptor_, &count);
}

Wakeup::Readiness Wakeup::wait_with(int socket, short events, Instant deadline) const {
  pollfd watched[] = {{descriptor_, POLLIN, 0}, {socket, events, 0}};
  poll_until(watched, deadline);
  return {watched[0].revents != 0, watched[1].revents};
}

bool Wakeup::wait_with(std::vector<pollfd>& watched, Instant deadline) const {
  watched.push_back({descriptor_, POLLIN, 0});
  poll_until(watched, deadline);
  const bool is_raised = watched.back().revents != 0;
  watched.pop_back();
  return is_raised;
}

WakeupFollower::WakeupFollower() : Wakeup(epoll_create1(EPOLL_CLOEXEC)) {}

void WakeupFollower::follow(const Wakeup* flag) {
  if (const Wakeup* former = std::exchange(followed_, flag))
    epoll_ctl(descriptor(), EPOLL_CTL_DEL, former->descriptor(), nullptr);
  epoll_event readable{.events = EPOLLIN};
  if (flag != nullptr && epoll_ctl(descriptor(), EPOLL_CTL_ADD, flag->descriptor(), &readable) != 0)
    throw std::system_error(errno, std::generic_category(), "epoll_ctl");
}

}  // namespace outferry
