#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "support/background.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/units.hpp"

namespace outferry::auth {

template <typename Secret>
struct Expiring {
  Secret secret;
  std::string origin;  // where it came from, for `outferry check`
  std::optional<Timestamp> expires_at;
};

// Keeps a secret that expires, and fetches the next halfway through its life, on a thread of its own. So a
// token service may be down for the other half unnoticed. A secret with no expiry, which comes from a file or
// a variable, is fetched again each second. Nothing is fetched unless the secret is asked for. Any thread
// may call any method.
template <typename Secret>
class Renewing {
 public:
  using Held = std::shared_ptr<const Expiring<Secret>>;

  // How often a caller that got no secret should ask again.
  static constexpr std::chrono::milliseconds poll_interval{5};

  // `fetch` must own what it uses, and end within some seconds. It throws ConfigError for what a person must
  // fix, and otherwise Error.
  explicit Renewing(std::function<Expiring<Secret>()> fetch) : fetch_(std::move(fetch)) {}

  // Never blocks. Without a valid secret, gives null while one is being fetched, and throws what the fetch
  // threw after that.
  Held current() {
    const std::lock_guard lock(mutex_);
    if (fetching_ && fetching_->finished().is_raised()) take_result();
    if (held_ && wall_time() >= usable_until_) {
      held_.reset();
      next_fetch_ = std::min(next_fetch_, fetched_at_ + retry_interval);
    }
    if (!fetching_ && Clock::now() >= next_fetch_) fetching_.emplace(fetch_);
    if (!held_ && !fetching_ && failure_) std::rethrow_exception(failure_);
    return held_;
  }

  Held wait() {
    for (;; std::this_thread::sleep_for(poll_interval)) {
      if (auto held = current()) return held;
    }
  }

  // For when a server has refused the secret, which may have been revoked.
  void renew_early() {
    const std::lock_guard lock(mutex_);
    next_fetch_ = std::min(next_fetch_, fetched_at_ + retry_interval);
    if (!fetching_ && Clock::now() >= next_fetch_) fetching_.emplace(fetch_);
  }

 private:
  static constexpr std::chrono::milliseconds retry_interval{500};

  void take_result() {
    using namespace std::chrono_literals;
    fetched_at_ = fetching_->finished_at();
    try {
      auto fresh = std::make_shared<const Expiring<Secret>>(fetching_->take());
      const auto life = fresh->expires_at ? *fresh->expires_at - wall_time() : Duration(2s);
      if (life <= 0s) throw Error("the login from {} has expired; check it and the clock", fresh->origin);
      // The margin is for the time that a request takes, and for a clock that is a little behind.
      usable_until_ =
          fresh->expires_at ? *fresh->expires_at - std::min<Duration>(life / 10, 30s) : Timestamp::max();
      next_fetch_ = Clock::now() + std::clamp<Duration>(life / 2, retry_interval, 12h);
      held_ = std::move(fresh);
      failure_ = nullptr;
    } catch (const std::exception& error) {
      if (held_ && wall_time() < usable_until_ && !failure_)
        log::warn("cannot renew a login, so it is used until it expires: {}", error.what());
      failure_ = std::current_exception();
      // A result that lay unused through a quiet time is thus replaced at once, and never thrown.
      next_fetch_ = fetched_at_ + retry_interval;
    }
    fetching_.reset();
  }

  std::function<Expiring<Secret>()> fetch_;
  std::mutex mutex_;
  Held held_;
  Timestamp usable_until_;
  std::optional<Background<Expiring<Secret>>> fetching_;
  std::exception_ptr failure_;  // of the last fetch
  Instant fetched_at_;
  Instant next_fetch_;
};

}  // namespace outferry::auth
