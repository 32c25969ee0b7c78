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

}  // namespace

template <typename Value>
Value Transfer::get(CURLINFO info) const {
  Value value{};
  curl_easy_getinfo(handle(), info, &value);
  return value;
}

Transfer::Transfer(const Settings& settings) : settings_(settings), easy_(curl_easy_init()) {
  set(CURLOPT_PRIVATE, this);
  set(CURLOPT_URL, settings.url.c_str());
  configure_transfer(handle(), settings.tls);
  // Both proxy options are set, even to nothing, so that libcurl ignores the environment's.
  set(CURLOPT_PROXY, settings.proxy.c_str());
  set(CURLOPT_NOPROXY, "");
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(settings.timeout / 1ms));
  set(CURLOPT_ERRORBUFFER, error_);
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, this);
}

Transfer& Transfer::of(CURL* handle) {
  void* transfer = nullptr;
  curl_easy_getinfo(handle, CURLINFO_PRIVATE, &transfer);
  return *static_cast<Transfer*>(transfer);
}

void Transfer::prepare(const Delivery& delivery, Signer& signer, Connections& connections,
                       std::string_view token) {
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
  token_ = token;
  headers_.emplace(settings_, token_).describe(*delivery.message, signer);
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
  if (status == 401 && settings_.tokens) settings_.tokens->renew_early();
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
  auto secrets = settings_.confidential;
  if (!token_.empty()) secrets.push_back(token_);
  for (const auto& secret : secrets) {
    for (auto at = body.find(secret); at != std::string::npos; at = body.find(secret, at + 1)) {
      body.replace(at, secret.size(), "***");
    }
  }
  return trim(body).empty() ? text : text + ": " + printable(trim(body));
}

void Transfer::probe() {
  if (settings_.tokens) token_ = settings_.tokens->wait()->secret;
  const bool has_credentials = !settings_.authorization.empty() || settings_.tokens;
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::min(settings_.timeout, max_probe_time) / 1ms));
  set(has_credentials ? CURLOPT_NOBODY : CURLOPT_CONNECT_ONLY, 1L);
  set(CURLOPT_HTTPHEADER, headers_.emplace(settings_, token_).get());
  auto result = curl_easy_perform(handle());
  if (result == CURLE_OK && settings_.uses_tls && !has_credentials) result = await_tls_verdict();
  if (fix_for(result) != nullptr) throw ConfigError("{}", describe_failure(result));
  if (result != CURLE_OK) throw Error("{}", describe_failure(result));

  // A 401 counts only with a challenge. Without one, it may only mean that the probe has no signature.
  curl_header* challenge = nullptr;
  if (get<long>(CURLINFO_RESPONSE_CODE) == 401 &&
      curl_easy_header(handle(), "WWW-Authenticate", 0, CURLH_HEADER, -1, &challenge) == CURLHE_OK) {
    throw ConfigError(
        "{} refused the credentials (HTTP 401); check {}", settings_.origin,
        settings_.tokens ? "the token's scope and audience" : "user and password, or authorization");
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
