#include "sinks/pubsub/channel.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "support/encoding.hpp"
#include "support/text.hpp"

namespace outferry::pubsub {
namespace {

// Before each message, gRPC has a byte that says whether it is compressed, and four with its length.
constexpr std::size_t prefix_bytes = 5;
constexpr std::size_t max_reply_bytes = 1 << 20;
constexpr std::size_t write_chunk_bytes = 64 << 10;

template <typename Result>
Result require(Result result) {
  if (result < 0) throw Error("HTTP/2 failed: {}", nghttp2_strerror(static_cast<int>(result)));
  return result;
}

std::string_view text_at(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies the name and the value.
nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

Channel& channel_at(void* pointer) { return *static_cast<Channel*>(pointer); }

}  // namespace

Channel::Channel(const Settings& settings)
    : settings_(settings), stream_(settings.endpoint.server, settings.timeout, settings.tls, "h2") {
  nghttp2_session_callbacks* callbacks = nullptr;
  require(nghttp2_session_callbacks_new(&callbacks));
  const Handle<nghttp2_session_callbacks, nghttp2_session_callbacks_del> owned(callbacks);
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame*, void* self) {
        channel_at(self).has_answered_ = true;
        return 0;
      });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks,
      [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
         const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* self) {
        channel_at(self).note_header(frame->hd.stream_id, text_at(name, name_size),
                                     text_at(value, value_size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks, [](nghttp2_session*, std::uint8_t, std::int32_t stream, const std::uint8_t* bytes,
                    std::size_t size, void* self) {
        Call* call = channel_at(self).find(stream);
        if (call != nullptr && call->reply.message.size() < max_reply_bytes)
          call->reply.message += text_at(bytes, size);
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, std::int32_t stream, std::uint32_t, void* self) {
        channel_at(self).end_call(stream);
        return 0;
      });
  nghttp2_session* session = nullptr;
  require(nghttp2_session_client_new(&session, callbacks, this));
  session_.reset(session);
  const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
  require(nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &no_push, 1));
}

void Channel::call(Request request, const std::string& token) {
  const auto now = Clock::now();
  const auto path = fmt::format("/google.pubsub.v1.Publisher/{}", request.method);
  const auto authority = settings_.endpoint.authority();
  const auto routing = "topic=" + url_encode(request.topic_path);
  const auto authorization = "Bearer " + token;
  const nghttp2_nv headers[] = {header(":method", "POST"),
                                header(":scheme", settings_.tls ? "https" : "http"),
                                header(":authority", authority),
                                header(":path", path),
                                header("content-type", "application/grpc"),
                                header("te", "trailers"),
                                header("x-goog-request-params", routing),
                                header("authorization", authorization)};
  nghttp2_data_provider body{};
  body.read_callback = [](nghttp2_session*, std::int32_t stream, std::uint8_t* buffer, std::size_t room,
                          std::uint32_t* flags, nghttp2_data_source*, void* self) -> ssize_t {
    Call* call = channel_at(self).find(stream);
    if (call == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;  // resets the stream
    const auto size = call->unsent.copy(reinterpret_cast<char*>(buffer), room, call->sent_bytes);
    if ((call->sent_bytes += size) == call->unsent.size()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  };
  const auto stream = require(nghttp2_submit_request(
      session_.get(), nullptr, headers, std::size(headers) - (token.empty() ? 1 : 0), &body, nullptr));

  const auto length = htonl(static_cast<std::uint32_t>(request.message.size()));
  request.message.insert(0, '\0' + std::string(reinterpret_cast<const char*>(&length), sizeof length));
  Call& call =
      calls_[stream] = {.unsent = std::move(request.message), .started = now, .deadline = request.deadline};
  call.reply = {.number = request.number, .error = "the call ended without a status"};
  earliest_deadline_ = std::min(earliest_deadline_, request.deadline);
}

Channel::Call* Channel::find(std::int32_t stream) {
  const auto found = calls_.find(stream);
  return found == calls_.end() ? nullptr : &found->second;
}

void Channel::note_header(std::int32_t stream, std::string_view name, std::string_view value) {
  Call* call = find(stream);
  if (call == nullptr) return;
  if (name == ":status" && value != "200") call->reply.error = "HTTP " + printable(value);
  if (name == "grpc-message") call->reply.error = printable(percent_decode(value), 300);
  if (const auto code = name == "grpc-status" ? parse_integer(value) : std::nullopt;
      code >= 0 && code <= 16) {
    call->reply.status = static_cast<Status>(*code);
    if (call->reply.error.starts_with("the call ended"))
      call->reply.error = fmt::format("gRPC status {}", *code);
  }
}

void Channel::end_call(std::int32_t stream) {
  auto call = calls_.extract(stream);
  if (!call) return;
  call.mapped().reply.message.erase(0, prefix_bytes);
  ended_.push_back(std::move(call.mapped().reply));
}

void Channel::exchange(std::vector<Reply>& replies) {
  const auto take_ended = [&] {
    replies.insert(replies.end(), std::move_iterator(ended_.begin()), std::move_iterator(ended_.end()));
    ended_.clear();
  };
  try {
    if (stream_.is_connected()) {
      read();
      write();
    }
    expire_calls();
  } catch (const Error&) {
    take_ended();  // replies that came before the failure still count
    throw;
  }
  take_ended();
}

void Channel::read() {
  char buffer[Stream::read_bytes];
  while (const auto size = stream_.read(buffer)) {
    last_read_ = Clock::now();
    require(nghttp2_session_mem_recv(session_.get(), reinterpret_cast<const std::uint8_t*>(buffer), size));
  }
}

void Channel::write() {
  while (true) {
    const std::uint8_t* bytes = nullptr;
    while (output_.size() < write_chunk_bytes) {
      const auto size = require(nghttp2_session_mem_send(session_.get(), &bytes));
      if (size == 0) break;
      output_ += text_at(bytes, size);
    }
    const auto written = output_.empty() ? 0 : stream_.write(output_);
    if (written == 0) break;
    output_.erase(0, written);
  }
  if (nghttp2_session_want_read(session_.get()) == 0 && !calls_.empty())
    throw Error("the server ended the connection, or does not speak gRPC");
}

void Channel::expire_calls() {
  const auto now = Clock::now();
  if (now < earliest_deadline_) return;
  earliest_deadline_ = Instant::max();
  const auto silence = fmt::format("no answer within {}", format_duration(settings_.timeout));
  for (auto next = calls_.begin(); next != calls_.end();) {
    auto& [stream, call] = *next++;
    if (now < call.deadline) {
      earliest_deadline_ = std::min(earliest_deadline_, call.deadline);
      continue;
    }
    if (!has_answered_ || now - std::max(last_read_, call.started) >= settings_.timeout / 2)
      throw Error("{}", silence);
    nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, stream, NGHTTP2_CANCEL);
    call.reply = {call.reply.number, Status::deadline_exceeded, silence};
    end_call(stream);
  }
}

std::vector<std::uint64_t> Channel::abandon() const {
  std::vector<std::uint64_t> numbers;
  numbers.reserve(calls_.size());
  for (const auto& [stream, call] : calls_) numbers.push_back(call.reply.number);
  return numbers;
}

}  // namespace outferry::pubsub
