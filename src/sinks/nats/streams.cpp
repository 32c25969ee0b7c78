#include "sinks/nats/streams.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace outferry::nats {
namespace {

// What a server adds to a message's subject, headers and payload when it counts a stream's bytes.
constexpr std::size_t file_overhead_bytes = 34;
constexpr std::size_t memory_overhead_bytes = 16;
constexpr std::size_t max_remembered_warnings = 1000;

std::vector<std::string> subjects_of(const Json& config) {
  std::vector<std::string> subjects;
  for (const auto& subject : member(config, "subjects")) {
    if (subject.is_string()) subjects.push_back(subject);
  }
  return subjects;
}

bool matches(std::string_view pattern, std::string_view subject) {
  const auto wanted = split(pattern, '.');
  const auto tokens = split(subject, '.');
  for (std::size_t index = 0; index < std::min(wanted.size(), tokens.size()); ++index) {
    if (wanted[index] == ">") return true;
    if (wanted[index] != "*" && wanted[index] != tokens[index]) return false;
  }
  return wanted.size() == tokens.size();
}

}  // namespace

std::vector<std::string> find_risks(const Json& info) {
  const Json& config = member(info, "config");
  // Streams that no event can reach are skipped: mirrors have no subjects, and those of key-value and object
  // stores start with $.
  if (std::ranges::all_of(subjects_of(config),
                          [](const auto& subject) { return subject.starts_with('$'); })) {
    return {};
  }
  std::vector<std::string> risks;
  const auto add = [&](std::string_view risk) {
    risks.push_back(fmt::format("the NATS stream \"{}\" {}", printable(text_member(config, "name")), risk));
  };
  const auto limits = [&](const char* name) { return number_member(config, name) > 0; };
  const bool discards_new = text_member(config, "discard") == "new";

  if (!discards_new && (limits("max_msgs") || limits("max_bytes"))) {
    add("drops its oldest messages when it is full, read or not; set discard to new");
  }
  if (limits("max_msgs_per_subject") && member(config, "discard_new_per_subject") != true) {
    add("drops a subject's oldest messages at max_msgs_per_subject, read or not; set discard to new, and "
        "discard_new_per_subject");
  }
  // A stream without `_nats.ver` may be on an old server: servers add it from 2.11 on, and the client library
  // does not tell the version.
  if (discards_new && limits("max_bytes") && member(member(config, "metadata"), "_nats.ver").is_null()) {
    add("can drop its oldest messages at max_bytes despite discard: new, if the server is older than 2.10.7; "
        "upgrade it, or limit the stream by max_msgs");
  }
  if (text_member(config, "retention") == "interest" &&
      number_member(member(info, "state"), "consumer_count") == 0) {
    add("has interest retention and no consumer, so it acknowledges messages and drops them; create the "
        "consumers first");
  }
  if (text_member(config, "storage") == "memory") {
    add("is kept in memory, so a restart of its servers empties it; use file storage");
  }
  if (member(config, "no_ack") == true) {
    add("has no_ack set, so no event for it ever counts as delivered; turn no_ack off");
  }
  return risks;
}

// Version 2.12.0 refuses a batch whose messages have deduplication ids.
bool takes_atomic_batches(const Json& info) {
  const Json& config = member(info, "config");
  return member(config, "allow_atomic") == true &&
         text_member(member(config, "metadata"), "_nats.ver") != "2.12.0";
}

bool keeps_batches_whole(const Json& info, const Json& account) {
  const Json& config = member(info, "config");
  const char* limit = text_member(config, "storage") == "memory" ? "max_memory" : "max_storage";
  return number_member(config, "num_replicas") > 1 ||
         (member(account, "tiers").empty() && member(member(account, "limits"), limit) == -1);
}

Capacity::Capacity(const Json& info) {
  const Json& config = member(info, "config");
  max_bytes_ = number_member(config, "max_bytes");
  overhead_bytes_ = text_member(config, "storage") == "memory" ? memory_overhead_bytes : file_overhead_bytes;
  subjects_ = subjects_of(config);
}

bool Capacity::is_exceeded_by(std::string_view subject, std::size_t headers_and_payload_bytes) const {
  const auto stored_bytes =
      static_cast<std::int64_t>(subject.size() + headers_and_payload_bytes + overhead_bytes_);
  // The subject is checked too, because across a leaf node the stream that answered may only share its name
  // with the one that was inspected.
  return max_bytes_ > 0 && stored_bytes > max_bytes_ &&
         std::ranges::any_of(subjects_, [&](const auto& pattern) { return matches(pattern, subject); });
}

bool Findings::is_new_warning(const std::string& warning) {
  const std::lock_guard lock(mutex_);
  return warnings_.size() < max_remembered_warnings && warnings_.insert(warning).second;
}

}  // namespace outferry::nats
