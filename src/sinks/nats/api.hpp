#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/time.hpp"
#include "network/json_answer.hpp"

namespace outferry::nats {

struct Request {
  std::string operation;  // such as STREAM.NAMES
  std::string body;
  std::string domain;  // empty for that of the connected server

  std::string subject() const;
  bool operator<(const Request& other) const {
    return std::tie(operation, body, domain) < std::tie(other.operation, other.body, other.domain);
  }
};

// The requests to JetStream's API that are under way on one connection, so that none holds up a publish.
// Equal requests share one answer. Does no I/O and is not thread-safe.
class ApiRequests {
 public:
  struct Reply {
    const Json& body;  // null if JetStream did not answer, or answered with an error
    Instant asked;
    bool is_forbidden;
  };
  using Callback = std::function<void(const Reply&)>;
  struct Outgoing {
    std::uint64_t number;
    Request request;
  };

  explicit ApiRequests(Duration timeout) : timeout_(timeout) {}

  // Queues a request. `reply_bytes` is the expected size of the reply, by which the requests under way are
  // limited.
  void ask(Request request, Callback callback, std::size_t reply_bytes = 0);
  bool has_outgoing() const;
  std::optional<Outgoing> take_outgoing(Instant now);

  void answer(std::uint64_t number, std::string_view body);
  // Ends the requests that the server's complaint about a missing permission names.
  void forbid(std::string_view complaint);
  void expire(Instant now);

 private:
  struct Entry {
    std::vector<Callback> callbacks;
    std::size_t reply_bytes = 0;
    Instant asked;
  };
  using Entries = std::map<Request, Entry>;

  void finish(Entries::iterator entry, const Json& body, bool is_forbidden);
  void give_up(const std::string& operation, bool is_forbidden);

  Duration timeout_;
  Entries entries_;
  std::deque<Entries::iterator> unsent_;
  std::map<std::uint64_t, Entries::iterator> sent_;
  std::size_t sent_reply_bytes_ = 0;
  std::uint64_t last_number_ = 0;
};

}  // namespace outferry::nats
