#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/time.hpp"

namespace outferry {

// Names a hot key once the core has kept finding one for a while, so that a short burst goes unmentioned.
class HotKeyWatch {
 public:
  // Call this a few times a second, with what Relay::find_hot_key() says.
  void note(Instant now, std::optional<std::string_view> key) {
    if (now >= seen_at_ + time_to_cool) {
      since_ = now;
      key_.reset();
    }
    if (!key) return;
    seen_at_ = now;
    if (now >= since_ + time_to_name) key_ = *key;
  }

  const std::optional<std::string>& key() const { return key_; }

 private:
  static constexpr Duration time_to_name = std::chrono::seconds(2);
  static constexpr Duration time_to_cool = std::chrono::seconds(1);

  Instant since_;
  Instant seen_at_;
  std::optional<std::string> key_;
};

}  // namespace outferry
