// bare_redis URL STREAM COUNT: pipelined XADD with hiredis alone.
#include <hiredis/hiredis.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "network/url.hpp"
#include "support/error.hpp"
#include "support/handle.hpp"
#include "workload.hpp"

namespace {

using namespace outferry;

// Several batches are unanswered at a time, so that Redis never waits for this program.
constexpr std::size_t batch = 256;
constexpr std::size_t window = 8 * batch;

void append_xadd(redisContext* redis, std::string_view stream, const bench::Workload& events, std::size_t n) {
  constexpr std::size_t count = 15;
  const std::array<std::string_view, count> words{"XADD",
                                                  stream,
                                                  "*",
                                                  "id",
                                                  events.ids[n],
                                                  "key",
                                                  events.key(n),
                                                  "payload",
                                                  events.payload(n),
                                                  "type",
                                                  events.type,
                                                  "content_type",
                                                  events.content_type,
                                                  "created_at",
                                                  events.created_at};
  std::array<const char*, count> starts{};
  std::array<std::size_t, count> sizes{};
  std::ranges::transform(words, starts.begin(), [](std::string_view word) { return word.data(); });
  std::ranges::transform(words, sizes.begin(), [](std::string_view word) { return word.size(); });
  redisAppendCommandArgv(redis, count, starts.data(), sizes.data());
}

void flush(redisContext* redis) {
  for (int done = 0; done == 0;) {
    if (redisBufferWrite(redis, &done) != REDIS_OK) throw Error("cannot write to Redis");
  }
}

void take_reply(redisContext* redis) {
  void* answer = nullptr;
  if (redisGetReply(redis, &answer) != REDIS_OK) throw Error("cannot read from Redis");
  const Handle<redisReply, freeReplyObject> reply(static_cast<redisReply*>(answer));
  if (reply->type != REDIS_REPLY_STRING) throw Error("XADD failed");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: bare_redis URL STREAM COUNT");
  Options ignored;
  const auto server = parse_url(argv[1], 6379, ignored).hosts.front();
  const std::size_t count = std::stoul(argv[3]);
  const bench::Workload events(count);
  const Handle<redisContext, redisFree> redis(redisConnect(server.host.c_str(), server.port));
  if (!redis || redis->err != 0) throw Error("cannot connect to Redis");

  bench::print_seconds([&] {
    for (std::size_t sent = 0, answered = 0; answered < count;) {
      for (const auto end = std::min(sent + batch, count); sent < end; ++sent) {
        append_xadd(redis.get(), argv[2], events, sent);
      }
      flush(redis.get());
      for (; answered + (sent < count ? window : 0) < sent; ++answered) take_reply(redis.get());
    }
  });
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
