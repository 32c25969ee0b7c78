#pragma once

#include <functional>
#include <list>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/sink.hpp"

namespace outferry::redis {

// Keeps one event of each key in flight. In a cluster, a key's events may go to several nodes or be
// redirected, so the order on one connection does not order them.
class KeyTurns {
 public:
  // Whether the delivery may be sent now. Otherwise it waits for the one before it.
  bool admit(const Delivery& delivery) {
    if (!delivery.message->key) return true;
    const auto [line, is_first] = waiting_.try_emplace(std::string(*delivery.message->key));
    if (is_first) {
      keys_.emplace(delivery.ticket, line->first);
    } else {
      line->second.push_back(delivery);
    }
    return is_first;
  }

  // Takes the result of an admitted delivery, and returns the next of its key, which may now be sent. After
  // a failure, those that wait are reported instead.
  std::optional<Delivery> finish(Ticket ticket, Outcome outcome, std::vector<Report>& reports) {
    auto key = keys_.extract(ticket);
    if (!key) return std::nullopt;
    auto& line = waiting_[key.mapped()];
    if (outcome == Outcome::delivered && !line.empty()) {
      const Delivery next = line.front();
      line.pop_front();
      key.key() = next.ticket;
      keys_.insert(std::move(key));
      return next;
    }
    for (const auto& follower : line) {
      reports.push_back(
          {follower.ticket, std::min(outcome, Outcome::unavailable), "an earlier event of its key failed"});
    }
    waiting_.erase(key.mapped());
    return std::nullopt;
  }

 private:
  std::unordered_map<std::string, std::list<Delivery>> waiting_;  // has each key that is in flight
  std::unordered_map<Ticket, std::string> keys_;
};

}  // namespace outferry::redis
