#include "sinks/webhook/transfer.hpp"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace outferry::webhook {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kept_answer_bytes = 4096;
// A response body up to this size is read to its end, which keeps the connection usable.
constexpr std::size_t max_answer_bytes = 256 * 1024;
constexpr std::chrono::seconds max_retry_after = 1h;
constexpr Duration max_probe_time = 5s;
constexpr int tls_verdict_milliseconds = 200;

Outcome outcome_of(long status) {
  if (status >= 200 && status <= 299) return Outcome::delivered;
  switch (status) {
    case 413:
      return Outcome::rejected;
    // The next three statuses are only `refused`, because receivers also give them to a wrong signature or a
    // missing certificate.
    case 400:
    case 415:
    case 422:
      return Outcome::refused;
    case 401:
    case 403:
    case 404:
    case 407:
    case 408:
    case 410:
    case 429:
    case 502:
    case 503:
    case 504:
      return Outcome::unavailable;
    default:
      return Outcome::failed;
  }
}

// Advice for the error, or null unless a setting is at fault.
const char* fix_for(CURLcode result) {
  switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return "check ca_file and the URL's host";
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CLIENTCERT:
      return "check cert_file and key_file";
    default:
      return nullptr;
  }
}

}  // namespace

void start_libcurl() {
  static const auto result = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (result != CURLE_OK) throw Error("cannot start libcurl: {}", curl_easy_strerror(result));
}

template <typename Value>
void Transfer::set(CURLoption option, Value value) {
  const auto result = curl_easy_setopt(handle(), option, value);
  if (result != CURLE_OK) throw Error("libcurl refused a setting: {}", curl_easy_strerror(result));
}

template <typename Value>
Value Transfer::get(CURLINFO info) const {
  Value value{};
  curl_easy_getinfo(handle(), info, &value);
  return value;
}

Transfer::Transfer(const Settings& settings) : settings_(settings), easy_(curl_easy_init()) {
  set(CURLOPT_PRIVATE, this);
  set(CURLOPT_URL, settings.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_FOLLOWLOCATION, 0L);
  // HTTP/1.1 has one request per connection at a time, so a stalled request holds up no other.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  // Both proxy options are set, even to nothing, so that libcurl ignores the environment's.
  set(CURLOPT_PROXY, settings.proxy.c_str());
  set(CURLOPT_NOPROXY, "");
  set(CURLOPT_USERAGENT, OUTFERRY_USER_AGENT);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(settings.timeout / 1ms));
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // so that a timeout does not wait for the name server
  set(CURLOPT_ERRORBUFFER, error_);
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, this);
  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  if (!settings.tls.ca_file.empty()) {
    set(CURLOPT_CAINFO, settings.tls.ca_file.c_str());
    set(CURLOPT_CAPATH, nullptr);
    set(CURLOPT_CA_CACHE_TIMEOUT, 0L);  // libcurl would not read the file again for a day
  }
  if (!settings.tls.cert_file.empty()) {
    set(CURLOPT_SSLCERT, settings.tls.cert_file.c_str());
    set(CURLOPT_SSLKEY, settings.tls.key_file.c_str());
    set(CURLOPT_SSL_SESSIONID_CACHE, 0L);  // a resumed session would keep the certificate that was replaced
  }
}

Transfer& Transfer::of(CURL* handle) {
  void* transfer = nullptr;
  curl_easy_getinfo(handle, CURLINFO_PRIVATE, &transfer);
  return *static_cast<Transfer*>(transfer);
}

void Transfer::prepare(const Delivery& delivery, Signer& signer, Connections& connections) {
  if (std::exchange(connections_, &connections) == nullptr) {
    connections.attach(handle());
    set(CURLOPT_PREREQFUNCTION, before_request);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_HEADERFUNCTION, receive_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  }
  if (!settings_.keeps_alive || connections.is_reuse_unsafe) {
    set(CURLOPT_FRESH_CONNECT, 1L);
    set(CURLOPT_FORBID_REUSE, 1L);
  }
  stage_ = Stage::connecting;
  ticket_ = delivery.ticket;
  answer_.clear();
  answer_bytes_ = 0;
  headers_.emplace(settings_).describe(*delivery.message, signer);
  set(CURLOPT_HTTPHEADER, headers_->get());
  const auto body = delivery.message->payload.value_or("");
  body_bytes_ = static_cast<curl_off_t>(body.size());
  set(CURLOPT_POSTFIELDSIZE_LARGE, body_bytes_);
  // Given a null pointer, libcurl would read the body from stdin.
  set(CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
}

// Aborts a request if bytes are already waiting on its connection, since they would be taken for its answer.
int Transfer::before_request(void* transfer, char* address, char* /*local_address*/, int /*port*/,
                             int local_port) {
  auto& self = *static_cast<Transfer*>(transfer);
  self.socket_ = self.connections_->find({address, local_port});
  const bool has_stray_answer = self.socket_.is_reused && self.socket_.has_unread_bytes();
  self.stage_ = has_stray_answer ? Stage::found_stray_answer : Stage::sending;
  if (!has_stray_answer) return CURL_PREREQFUNC_OK;
  // A server that closes an idle connection may say so first, which is no fault.
  if (!self.socket_.is_closed_by_peer() && !std::exchange(self.connections_->is_reuse_unsafe, true)) {
    log::warn(
        "{} answered a request twice, so each request now gets a new connection; mend it, or set "
        "keep_alive=false",
        self.settings_.origin);
  }
  return CURL_PREREQFUNC_ABORT;
}

// Notes whether the answer began before the whole request had arrived. Such an answer cannot mean that the
// event is stored.
std::size_t Transfer::receive_header(char* /*data*/, std::size_t /*always_one*/, std::size_t size,
                                     void* transfer) {
  auto& self = *static_cast<Transfer*>(transfer);
  if (self.stage_ == Stage::sending && self.get<long>(CURLINFO_RESPONSE_CODE) >= 200) {
    const bool is_whole =
        self.get<curl_off_t>(CURLINFO_SIZE_UPLOAD_T) >= self.body_bytes_ && self.socket_.has_arrived_whole();
    self.stage_ = is_whole ? Stage::answered : Stage::answered_early;
  }
  return size;
}

std::size_t Transfer::receive(char* data, std::size_t /*always_one*/, std::size_t size, void* transfer) {
  auto& self = *static_cast<Transfer*>(transfer);
  self.answer_.append(data, std::min(size, kept_answer_bytes - self.answer_.size()));
  self.answer_bytes_ += size;
  return self.answer_bytes_ <= max_answer_bytes ? size : 0;
}

// A final status decides, whatever became of the body after it.
Report Transfer::judge(CURLcode result) const {
  const auto status = get<long>(CURLINFO_RESPONSE_CODE);
  if (stage_ == Stage::connecting) return {ticket_, Outcome::down, describe_failure(result)};
  if (stage_ == Stage::found_stray_answer) {
    return {ticket_, Outcome::unavailable,
            fmt::format("{} sent an answer that no request asked for", settings_.origin)};
  }
  if (status < 200) return {ticket_, Outcome::unavailable, describe_failure(result)};
  const auto outcome = outcome_of(status);
  if (outcome == Outcome::delivered && stage_ != Stage::answered) {
    return {ticket_, Outcome::unavailable,
            fmt::format("{} answered HTTP {} before it had the whole request; it must read the body first",
                        settings_.origin, status)};
  }
  if (outcome == Outcome::delivered) return {ticket_, outcome};
  const std::chrono::seconds retry_after(get<curl_off_t>(CURLINFO_RETRY_AFTER));
  return {ticket_, outcome, describe_answer(status), std::clamp(retry_after, 0s, max_retry_after)};
}

std::string Transfer::describe_failure(CURLcode result) const {
  const auto* fix = fix_for(result);
  return fmt::format("no answer from {}: {}{}{}", settings_.origin,
                     printable(error_[0] != '\0' ? error_ : curl_easy_strerror(result)),
                     fix != nullptr ? "; " : "", fix != nullptr ? fix : "");
}

std::string Transfer::describe_answer(long status) const {
  const auto text = fmt::format("{} answered HTTP {}", settings_.origin, status);
  if (status / 100 == 3) return text + ", and redirects are not followed; use the final URL";
  auto body = answer_;
  for (const auto& secret : settings_.confidential) {
    for (auto at = body.find(secret); at != std::string::npos; at = body.find(secret, at + 1)) {
      body.replace(at, secret.size(), "***");
    }
  }
  return trim(body).empty() ? text : text + ": " + printable(trim(body));
}

void Transfer::probe() {
  const bool has_credentials = !settings_.authorization.empty();
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::min(settings_.timeout, max_probe_time) / 1ms));
  set(has_credentials ? CURLOPT_NOBODY : CURLOPT_CONNECT_ONLY, 1L);
  set(CURLOPT_HTTPHEADER, headers_.emplace(settings_).get());
  auto result = curl_easy_perform(handle());
  if (result == CURLE_OK && settings_.uses_tls && !has_credentials) result = await_tls_verdict();
  if (fix_for(result) != nullptr) throw ConfigError("{}", describe_failure(result));
  if (result != CURLE_OK) throw Error("{}", describe_failure(result));

  // A 401 counts only with a challenge. Without one, it may only mean that the probe has no signature.
  curl_header* challenge = nullptr;
  if (get<long>(CURLINFO_RESPONSE_CODE) == 401 &&
      curl_easy_header(handle(), "WWW-Authenticate", 0, CURLH_HEADER, -1, &challenge) == CURLHE_OK) {
    throw ConfigError("{} refused the credentials (HTTP 401); check user and password, or authorization",
                      settings_.origin);
  }
}

// Waits briefly for the server to refuse our certificate, which in TLS 1.3 comes only after the client has
// finished its handshake.
CURLcode Transfer::await_tls_verdict() {
  pollfd socket{get<curl_socket_t>(CURLINFO_ACTIVESOCKET), POLLIN, 0};
  poll(&socket, 1, tls_verdict_milliseconds);
  char byte = 0;
  std::size_t size = 0;
  const auto result = curl_easy_recv(handle(), &byte, 1, &size);
  return result == CURLE_AGAIN ? CURLE_OK : result;
}

}  // namespace outferry::webhook
