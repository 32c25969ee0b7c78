#pragma once

#include <curl/curl.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "core/sink.hpp"
#include "network/libcurl.hpp"
#include "sinks/webhook/batch.hpp"
#include "sinks/webhook/connections.hpp"
#include "sinks/webhook/request.hpp"
#include "sinks/webhook/settings.hpp"
#include "support/handle.hpp"

namespace outferry::webhook {

// A libcurl handle for the endpoint, used for one request after another. The settings must outlive the
// transfer.
class Transfer {
 public:
  explicit Transfer(const Settings& settings);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  CURL* handle() const { return easy_.get(); }
  static Transfer& of(CURL* handle);

  // Readies a POST for a multi handle to run. The payload is not copied. `token` may be empty.
  void prepare(const Delivery& delivery, Signer& signer, Connections& connections, std::string_view token);
  // The message that the POST carries, if it has the batch format.
  std::optional<BatchMessage>& batch() { return batch_; }
  // What the finished POST means.
  Report judge(CURLcode result) const;

  // Connects, and tries the credentials with a HEAD request if there are some. Throws as check() does.
  void probe();

 private:
  enum class Stage : std::uint8_t { connecting, found_stray_answer, sending, answered_early, answered };

  template <typename Value>
  void set(CURLoption option, Value value) {
    set_option(handle(), option, value);
  }
  template <typename Value>
  Value get(CURLINFO info) const;
  static std::size_t receive(char* data, std::size_t, std::size_t size, void* transfer);
  static int before_request(void* transfer, char* address, char*, int, int local_port);
  static std::size_t receive_header(char* data, std::size_t, std::size_t size, void* transfer);
  CURLcode await_tls_verdict();
  std::string describe_failure(CURLcode result) const;
  std::string describe_answer(long status) const;

  const Settings& settings_;
  Connections* connections_ = nullptr;
  Ticket ticket_ = 0;
  curl_off_t body_bytes_ = 0;
  Connections::Socket socket_;
  Stage stage_ = Stage::connecting;
  std::optional<HeaderList> headers_;
  std::optional<BatchMessage> batch_;
  std::string token_;
  std::string answer_;  // the start of the response's body
  std::size_t answer_bytes_ = 0;
  char error_[CURL_ERROR_SIZE] = "";
  Handle<CURL, curl_easy_cleanup> easy_;
};

}  // namespace outferry::webhook
