#include "sinks/nats/api.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace outferry::nats {
namespace {

constexpr std::size_t max_sent = 128;
// Limits the expected replies to the requests under way. A single reply may be larger.
constexpr std::size_t max_sent_reply_bytes = 4 << 20;

}  // namespace

std::string Request::subject() const {
  return fmt::format("$JS.{}{}API.{}", domain, domain.empty() ? "" : ".", operation);
}

void ApiRequests::ask(Request request, Callback callback, std::size_t reply_bytes) {
  const auto [entry, is_new] = entries_.try_emplace(std::move(request));
  entry->second.callbacks.push_back(std::move(callback));
  if (!is_new) return;
  entry->second.reply_bytes = reply_bytes;
  unsent_.push_back(entry);
}

bool ApiRequests::has_outgoing() const {
  return !unsent_.empty() && sent_.size() < max_sent && sent_reply_bytes_ < max_sent_reply_bytes;
}

std::optional<ApiRequests::Outgoing> ApiRequests::take_outgoing(Instant now) {
  if (!has_outgoing()) return std::nullopt;
  const auto entry = unsent_.front();
  unsent_.pop_front();
  entry->second.asked = now;
  sent_.emplace(++last_number_, entry);
  sent_reply_bytes_ += entry->second.reply_bytes;
  return Outgoing{last_number_, entry->first};
}

void ApiRequests::answer(std::uint64_t number, std::string_view body) {
  const auto sent = sent_.extract(number);
  if (!sent) return;
  sent_reply_bytes_ -= sent.mapped()->second.reply_bytes;
  const auto parsed = parse_json(body);
  finish(sent.mapped(), parsed.is_object() && !parsed.contains("error") ? parsed : Json(), false);
}

void ApiRequests::forbid(std::string_view complaint) {
  // Only the end of the subject is matched, because the server names it after mapping its own domain away.
  const auto named = std::ranges::find_if(sent_, [&](const auto& sent) {
    return complaint.ends_with(fmt::format(".API.{}\"", sent.second->first.operation));
  });
  if (named != sent_.end()) give_up(std::string(named->second->first.operation), true);
}

void ApiRequests::expire(Instant now) {
  while (!sent_.empty() && sent_.begin()->second->second.asked + timeout_ <= now) {
    give_up(std::string(sent_.begin()->second->first.operation), false);
  }
}

// Ends every request for this operation, since those that differ only in their body would fare no better.
void ApiRequests::give_up(const std::string& operation, bool is_forbidden) {
  std::vector<Entries::iterator> ended;
  const auto ends = [&](Entries::iterator entry) {
    if (entry->first.operation != operation) return false;
    ended.push_back(entry);
    return true;
  };
  std::erase_if(sent_, [&](const auto& sent) { return ends(sent.second); });
  for (const auto entry : ended) sent_reply_bytes_ -= entry->second.reply_bytes;
  std::erase_if(unsent_, ends);
  for (const auto entry : ended) finish(entry, Json(), is_forbidden);
}

void ApiRequests::finish(Entries::iterator entry, const Json& body, bool is_forbidden) {
  const auto finished = entries_.extract(entry);
  for (const auto& callback : finished.mapped().callbacks)
    callback({body, finished.mapped().asked, is_forbidden});
}

}  // namespace outferry::nats
