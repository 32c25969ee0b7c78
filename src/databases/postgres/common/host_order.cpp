#include "databases/postgres/common/host_order.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "support/text.hpp"

namespace outferry::postgres {
namespace {

std::vector<std::string_view> list_in(const Keywords& keywords, const char* name) {
  const auto found = keywords.find(name);
  return found == keywords.end() ? std::vector<std::string_view>() : split(found->second, ',');
}

std::atomic<std::size_t>& first_host_of(const Keywords& keywords) {
  // Never destroyed: a thread may still connect while the program exits.
  static auto& mutex = *new std::mutex;
  static auto& firsts = *new std::map<std::string, std::atomic<std::size_t>>;
  const std::lock_guard lock(mutex);
  return firsts[fmt::format("{} {}", list_in(keywords, "host"), list_in(keywords, "port"))];
}

// The place of the connection's host in the keywords' list.
std::size_t index_of(const Keywords& keywords, const PGconn* connection) {
  const auto hosts = list_in(keywords, "host");
  const auto ports = list_in(keywords, "port");
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    const bool has_other_port = at < ports.size() && !ports[at].empty() && ports[at] != PQport(connection);
    if (hosts[at] == PQhost(connection) && !has_other_port) return at;
  }
  return 0;
}

}  // namespace

Keywords hosts_in_order(const Keywords& keywords) {
  const auto count = list_in(keywords, "host").size();
  if (count < 2) return {};
  const auto first = static_cast<std::ptrdiff_t>(first_host_of(keywords) % count);
  Keywords turned;
  for (const char* name : {"host", "port", "hostaddr"}) {
    auto list = list_in(keywords, name);
    if (list.size() != count) continue;
    std::rotate(list.begin(), list.begin() + first, list.end());
    turned[name] = fmt::format("{}", fmt::join(list, ","));
  }
  return turned;
}

void prefer_host(const Keywords& keywords, const PGconn* connection) {
  if (list_in(keywords, "host").size() > 1) first_host_of(keywords) = index_of(keywords, connection);
}

void avoid_host(const Keywords& keywords, const PGconn* connection) {
  if (list_in(keywords, "host").size() < 2) return;
  auto index = index_of(keywords, connection);
  first_host_of(keywords).compare_exchange_strong(index, index + 1);
}

}  // namespace outferry::postgres
