#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "network/stream.hpp"
#include "sinks/pubsub/settings.hpp"

namespace outferry::pubsub {

// gRPC's status codes, as far as the sink tells them apart.
enum class Status : std::uint8_t {
  ok = 0,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  permission_denied = 7,
  resource_exhausted = 8,
  unavailable = 14,
  unauthenticated = 16,
};

struct Request {
  std::uint64_t number;
  std::string_view method;  // of the service Publisher
  std::string topic_path;
  std::string message;
  Instant deadline;
};

struct Reply {
  std::uint64_t number;
  Status status = Status::unavailable;
  std::string error;
  std::string message;
};

// One HTTP/2 connection that carries unary gRPC calls to Pub/Sub. No call blocks.
class Channel {
 public:
  // The settings must outlive the channel.
  explicit Channel(const Settings& settings);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // `token` is empty for an emulator.
  void call(Request request, const std::string& token);

  // Moves what bytes it can, and appends the replies to calls that have ended or timed out. Throws as Stream
  // does, or if the server has fallen silent. Only abandon() may be called after that.
  void exchange(std::vector<Reply>& replies);

  // The numbers of the calls that have no reply.
  std::vector<std::uint64_t> abandon() const;

  pollfd watch() const { return stream_.watch(!output_.empty()); }
  Instant next_deadline() const { return calls_.empty() ? Instant::max() : earliest_deadline_; }
  std::size_t open_calls() const { return calls_.size(); }
  bool takes_calls() const { return nghttp2_session_check_request_allowed(session_.get()) != 0; }
  bool has_answered() const { return has_answered_; }  // whether the server has spoken HTTP/2

 private:
  struct Call {
    std::string unsent;
    std::size_t sent_bytes = 0;
    Instant started;
    Instant deadline;
    Reply reply;
  };

  Call* find(std::int32_t stream);
  void note_header(std::int32_t stream, std::string_view name, std::string_view value);
  void end_call(std::int32_t stream);
  void write();
  void read();
  void expire_calls();

  const Settings& settings_;
  Stream stream_;
  std::map<std::int32_t, Call> calls_;  // by HTTP/2 stream
  std::vector<Reply> ended_;
  std::string output_;
  bool has_answered_ = false;
  Instant last_read_;
  Instant earliest_deadline_ = Instant::max();  // no call's is earlier
  Handle<nghttp2_session, nghttp2_session_del> session_;
};

}  // namespace outferry::pubsub
