#pragma once

#include <curl/curl.h>

#include <map>
#include <set>
#include <string>
#include <utility>

namespace outferry::webhook {

// Tracks the sockets of libcurl's connections, which show whether an answer can be meant for a request.
// HTTP/1.1 ties an answer to a request only by their order, and libcurl takes any answer that it finds.
class Connections {
 public:
  // The endpoint's address and our port, which is how libcurl names a request's connection.
  using Name = std::pair<std::string, int>;

  struct Socket {
    int descriptor = -1;
    bool is_reused = false;

    bool has_unread_bytes() const;
    bool is_closed_by_peer() const;
    // Whether the endpoint's host has acknowledged every byte that was written.
    bool has_arrived_whole() const;
  };

  // Starts tracking the handle's connections. This object must outlive them.
  void attach(CURL* handle);
  Socket find(const Name& name);

  // Set once the endpoint has answered a request twice, after which no connection carries a second request.
  bool is_reuse_unsafe = false;

 private:
  static int on_open(void* self, curl_socket_t descriptor, curlsocktype purpose);
  static int on_close(void* self, curl_socket_t descriptor);

  std::set<int> unused_;
  std::map<Name, int> used_;
};

}  // namespace outferry::webhook
