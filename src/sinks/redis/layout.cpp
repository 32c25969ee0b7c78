#include "sinks/redis/layout.hpp"

#include <algorithm>
#include <future>
#include <span>

#include "sinks/redis/connection.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::redis {
namespace {

constexpr std::int64_t slot_count = 16384;
constexpr std::size_t answers_to_compare = 3;
// A sentinel's word is not relied on for longer, so that a primary's restart is noticed between two searches.
constexpr Duration longest_stability = std::chrono::seconds(3);

std::span<redisReply* const> elements_of(const redisReply& reply, std::size_t at_least) {
  if (reply.type != REDIS_REPLY_ARRAY || reply.elements < at_least)
    throw Error("an unexpected answer: {}", printable(text_of(reply)));
  return {reply.element, reply.elements};
}

// A node that does not know its own address leaves the host out.
HostPort node_in(const redisReply& reply, const HostPort& informant) {
  const auto fields = elements_of(reply, 2);
  const auto host = text_of(*fields[0]);
  return {host.empty() ? informant.host : std::string(host), static_cast<int>(fields[1]->integer)};
}

Layout ask_cluster_node(Connection& connection, const HostPort& informant, Instant deadline) {
  const auto info = connection.ask({"CLUSTER", "INFO"}, deadline);
  const auto slots = connection.ask({"CLUSTER", "SLOTS"}, deadline);
  if (error_code(*info) == "NOPERM" || error_code(*slots) == "NOPERM" ||
      contains_any(text_of(*info), {"unknown command"})) {
    Layout guess(informant);
    guess.is_guess = true;
    return guess;
  }
  if (contains_any(text_of(*info), {"cluster support disabled"}))
    throw ConfigError(
        "this is no Redis Cluster, so the URL takes one host; name the primary, or set sentinel");
  const auto fields = fmt::format("\n{}", text_of(*info));
  if (info_field(fields, "cluster_state") != "ok") throw Error("the cluster is down, as this node sees it");

  const auto ranges = elements_of(*slots, 1);
  Layout layout(node_in(*elements_of(*ranges[0], 3)[2], informant));
  layout.epoch = parse_integer(info_field(fields, "cluster_current_epoch")).value_or(0);
  for (const auto* range : ranges) {
    const auto parts = elements_of(*range, 3);
    layout.assign(parts[0]->integer, parts[1]->integer, node_in(*parts[2], informant));
    for (const auto* replica : parts.subspan(3)) layout.replicas.push_back(node_in(*replica, informant));
  }
  return layout;
}

std::string_view field_of(const redisReply& state, std::string_view name) {
  const auto fields = elements_of(state, 2);
  for (std::size_t at = 0; at + 1 < fields.size(); at += 2) {
    if (text_of(*fields[at]) == name) return text_of(*fields[at + 1]);
  }
  return {};
}

// One informant's answer.
struct Opinion {
  Layout layout;
  std::optional<HostPort> being_replaced;
  std::int64_t quorum = 1;
};

// A failover takes a quorum of sentinels to give the primary up, but only its leader knows that it has begun.
Instant find_stable_until(const Opinion& newest, const std::vector<Opinion>& opinions) {
  std::vector<Instant> limits;
  for (const Opinion& opinion : opinions) {
    if (opinion.being_replaced && newest.layout.is_primary(*opinion.being_replaced)) return Instant::min();
    if (opinion.layout.primaries() == newest.layout.primaries())
      limits.push_back(opinion.layout.stable_until);
  }
  std::ranges::sort(limits);
  return limits[std::clamp<std::int64_t>(newest.quorum, 1, std::ssize(limits)) - 1];
}

// The address comes from a command of its own, because SENTINEL MASTER names the former primary until a
// failover has ended.
Opinion ask_sentinel(Connection& connection, const std::string& name, Instant deadline) {
  const Instant asked_at = Clock::now();
  const auto state = connection.ask({"SENTINEL", "MASTER", name}, deadline);
  if (error_code(*state) == "ERR" || error_code(*state) == "NOPERM") {
    throw ConfigError("{}; the URL must name sentinels that watch \"{}\"", printable(text_of(*state)),
                      printable(name));
  }
  const auto address = connection.ask({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name}, deadline);
  const auto parts = elements_of(*address, 2);
  Layout layout(
      {std::string(text_of(*parts[0])), static_cast<int>(parse_integer(text_of(*parts[1])).value_or(0))});
  const auto number = [&](std::string_view field) {
    return parse_integer(field_of(*state, field)).value_or(0);
  };
  layout.epoch = number("config-epoch");

  const HostPort described{std::string(field_of(*state, "ip")), static_cast<int>(number("port"))};
  const auto flags = field_of(*state, "flags");
  // A replica that has just been promoted is not the server that the state describes.
  const bool is_described = layout.is_primary(described);
  const Duration margin = std::chrono::milliseconds(number("down-after-milliseconds") -
                                                    (is_described ? number("last-ping-sent") : 0));
  const bool is_doubted = is_described && contains_any(flags, {"s_down", "disconnected"});
  layout.stable_until = is_doubted ? Instant::min() : asked_at + std::min(margin, longest_stability);
  const bool is_failing_over = contains_any(flags, {"o_down", "failover_in_progress"});
  return {std::move(layout), is_failing_over ? std::optional(described) : std::nullopt, number("quorum")};
}

}  // namespace

const HostPort& Layout::primary_of(std::string_view stream) const {
  return primaries_[owners_.empty() ? 0 : owners_[slot_of(stream)]];
}

bool Layout::is_primary(const HostPort& server) const { return std::ranges::count(primaries_, server) > 0; }

void Layout::assign(std::int64_t first, std::int64_t last, const HostPort& primary) {
  if (first < 0 || last < first || last >= slot_count)
    throw Error("an answer names a slot that cannot exist");
  const auto index = std::ranges::find(primaries_, primary) - primaries_.begin();
  if (index == std::ssize(primaries_)) primaries_.push_back(primary);
  owners_.resize(slot_count);
  std::fill(owners_.begin() + first, owners_.begin() + last + 1, static_cast<std::uint16_t>(index));
}

std::uint16_t slot_of(std::string_view stream) {
  const auto open = stream.find('{');
  const auto close = stream.find('}', open);
  if (close != std::string_view::npos && close > open + 1) stream = stream.substr(open + 1, close - open - 1);
  // CRC-16/XMODEM.
  unsigned crc = 0;
  for (const char byte : stream) {
    crc ^= static_cast<unsigned>(static_cast<unsigned char>(byte)) << 8U;
    for (int bit = 0; bit < 8; ++bit) crc = (crc & 0x8000U) != 0 ? crc << 1U ^ 0x1021U : crc << 1U;
  }
  return static_cast<std::uint16_t>(crc % slot_count);
}

Layout find_layout(const Settings& settings, const std::vector<HostPort>& informants, Duration patience) {
  const auto ask = [&](const HostPort& informant) {
    const auto deadline = Clock::now() + patience;
    Connection connection(settings, informant, Connection::Purpose::layout);
    auto opinion = settings.sentinel ? ask_sentinel(connection, *settings.sentinel, deadline)
                                     : Opinion{ask_cluster_node(connection, informant, deadline)};
    opinion.layout.slowest_answer = patience - std::chrono::ceil<Duration>(deadline - Clock::now());
    return opinion;
  };
  // Any sentinel may be leading a failover, so all are asked, and at once.
  const auto wanted = settings.sentinel ? informants.size() : std::min(informants.size(), answers_to_compare);
  std::vector<std::future<Opinion>> answers;
  answers.reserve(informants.size());
  for (const auto& informant : informants)
    answers.push_back(
        std::async(settings.sentinel ? std::launch::async : std::launch::deferred, ask, informant));

  std::vector<Opinion> opinions;
  std::string failures;
  bool was_refused = false;
  Duration slowest{};
  for (std::size_t at = 0; at < answers.size() && opinions.size() < wanted; ++at) {
    try {
      slowest = std::max(slowest, opinions.emplace_back(answers[at].get()).layout.slowest_answer);
    } catch (const Error& error) {
      was_refused = was_refused || dynamic_cast<const ConfigError*>(&error) != nullptr;
      failures += fmt::format("{}{}: {}", failures.empty() ? "" : "; ", informants[at].text(), error.what());
    }
  }
  if (!opinions.empty()) {
    const auto& newest =
        *std::ranges::max_element(opinions, {}, [](const auto& one) { return one.layout.epoch; });
    Layout layout = newest.layout;
    layout.answers = opinions.size();
    layout.has_majority = 2 * opinions.size() > wanted;
    layout.slowest_answer = slowest;
    layout.stable_until = find_stable_until(newest, opinions);
    return layout;
  }
  if (was_refused) throw ConfigError("{}", printable(failures, 1000));
  throw Error("{}", printable(failures, 1000));
}

}  // namespace outferry::redis
