#include "cli/stop_signal.hpp"

#include <csignal>

namespace outferry::cli {

const Wakeup& stop_signal() {
  static const Wakeup stop;
  return stop;
}

void stop_on_signals() {
  stop_signal();
  struct sigaction action = {};
  action.sa_handler = [](int) { stop_signal().raise(); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
}

const Wakeup& reload_signal() {
  static const Wakeup reload;
  return reload;
}

void reload_on_signal() {
  reload_signal();
  struct sigaction action = {};
  action.sa_handler = [](int) { reload_signal().raise(); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, nullptr);
}

}  // namespace outferry::cli
