// webhook_receiver PORT: answers every POST on loopback with 204. GET /TOPIC gives that topic's count.
// A POST to /refuse/N gets 503, and one to /hang/N no answer, if its key is a multiple of N.

#include <httplib.h>

#include <chrono>
#include <cstdio>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <thread>

int main(int argc, char** argv) {
  if (argc != 2) return std::fputs("usage: webhook_receiver PORT\n", stderr), 2;
  std::mutex mutex;
  std::map<std::string, std::size_t> counts;

  httplib::Server server;
  // Each kept-alive connection holds a thread.
  server.new_task_queue = [] { return new httplib::ThreadPool(600); };
  server.set_keep_alive_max_count(std::numeric_limits<int>::max());
  server.set_tcp_nodelay(true);
  const auto accept = [&](const httplib::Request& request, httplib::Response& response) {
    const std::lock_guard lock(mutex);
    ++counts[request.get_header_value("topic")];
    response.status = 204;
  };
  server.Post("/", accept);
  server.Post(R"(/(refuse|hang)/(\d+))", [&](const httplib::Request& request, httplib::Response& response) {
    if (std::stol(request.get_header_value("key")) % std::stol(request.matches[2]) != 0)
      return accept(request, response);
    if (request.matches[1] == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
    response.status = 503;
  });
  server.Get("/(.+)", [&](const httplib::Request& request, httplib::Response& response) {
    const std::lock_guard lock(mutex);
    response.set_content(std::to_string(counts[request.matches[1]]), "text/plain");
  });

  // The library's backlog of 5 would make most of a client's first connections wait for a second.
  int listener = -1;
  server.set_socket_options([&](int socket) { listener = socket; });
  if (!server.bind_to_port("127.0.0.1", std::stoi(argv[1])) || listen(listener, SOMAXCONN) != 0) return 1;
  return server.listen_after_bind() ? 0 : 1;
}
