#include "network/http.hpp"

#include <cctype>

#include "network/libcurl.hpp"
#include "network/tls_refusal.hpp"
#include "support/encoding.hpp"
#include "support/host.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

constexpr std::size_t max_response_bytes = 1 << 20;

std::size_t append_response(char* data, std::size_t /*always_one*/, std::size_t size, void* body) {
  return static_cast<std::string*>(body)->append(data, size).size() <= max_response_bytes ? size : 0;
}

int note_connected(void* has_connected, char* /*address*/, char* /*local*/, int /*port*/, int /*local*/) {
  *static_cast<bool*>(has_connected) = true;
  return CURL_PREREQFUNC_OK;
}

std::string_view authority_in(std::string_view url) {
  url.remove_prefix(std::min(url.find("://") + 3, url.size()));
  url = url.substr(0, url.find_first_of("/?#"));
  return url.substr(url.rfind('@') + 1);
}

}  // namespace

std::string Endpoint::authority() const {
  const auto text = server.text();
  return server.port == (uses_tls ? 443 : 80) ? text.substr(0, text.rfind(':')) : text;
}

Endpoint Endpoint::parse(std::string_view url, std::string_view setting) {
  const auto refusal = [&] { return ConfigError("{} must be a URL such as https://HOST:PORT", setting); };
  url = trim(url);
  const bool uses_tls = lowercase(url).starts_with("https://");
  if ((!uses_tls && !lowercase(url).starts_with("http://")) || contains_any(url, {"?", "@", ","}))
    throw refusal();
  try {
    Options unused;
    const auto parts = parse_url(url, uses_tls ? 443 : 80, unused);
    return {uses_tls, parts.hosts.front(), "/" + parts.path};
  } catch (const ConfigError&) {
    throw refusal();
  }
}

std::string url_encode(std::string_view text) {
  return percent_encode(text, [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '-' || byte == '.' || byte == '_' || byte == '~';
  });
}

std::string encode_form(const std::map<std::string, std::string>& fields) {
  std::string form;
  for (const auto& [name, value] : fields) {
    if (!value.empty()) form += fmt::format("{}{}={}", form.empty() ? "" : "&", name, url_encode(value));
  }
  return form;
}

HttpRequest post_form(std::string url, const std::map<std::string, std::string>& fields) {
  return {.url = std::move(url),
          .headers = {{"content-type", "application/x-www-form-urlencoded"}},
          .body = encode_form(fields)};
}

HttpCall::HttpCall(HttpRequest request, const TlsFiles& tls, Duration timeout)
    : request_(std::move(request)) {
  start_libcurl();
  easy_.reset(curl_easy_init());
  const auto add_header = [&](const std::string& line) {
    if (line.find_first_of("\r\n") != std::string::npos)
      throw ConfigError("a credential has a line break in it; remove that");
    auto* head = curl_slist_append(headers_.get(), line.c_str());
    if (head == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(head);
  };
  add_header("Expect:");  // a name with nothing after the colon stops libcurl from adding that header
  for (const auto& [name, value] : request_.headers) add_header(fmt::format("{}: {}", name, value));

  configure_transfer(handle(), tls);
  const auto set = [&](CURLoption option, auto value) { set_option(handle(), option, value); };
  set(CURLOPT_URL, request_.url.c_str());
  const auto authority = authority_in(request_.url);
  if (!request_.url.starts_with("https:") || is_loopback(authority.substr(0, authority.rfind(':'))))
    set(CURLOPT_PROXY, "");
  set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  if (request_.method != "GET") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    set(CURLOPT_POSTFIELDS, request_.body.c_str());
  }
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_TIMEOUT_MS, std::max<long>(timeout / std::chrono::milliseconds(1), 1));
  set(CURLOPT_ERRORBUFFER, error_);
  set(CURLOPT_WRITEFUNCTION, append_response);
  set(CURLOPT_WRITEDATA, &response_.body);
  set(CURLOPT_PREREQFUNCTION, note_connected);
  set(CURLOPT_PREREQDATA, &has_connected_);
}

HttpResponse HttpCall::finish(CURLcode result) {
  if (result == CURLE_OK) {
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &response_.status);
    return std::move(response_);
  }
  const auto failure = fmt::format("no answer from {}: {}", printable(authority_in(request_.url)),
                                   printable(error_[0] != '\0' ? error_ : curl_easy_strerror(result)));
  // Under TLS 1.3, a server refuses our certificate only after the handshake.
  if (tls_refusal_in(error_) == TlsRefusal::by_server) result = CURLE_SSL_CLIENTCERT;
  // libcurl may have reused a connection that was dead, and then failed to make another.
  if (result == CURLE_COULDNT_CONNECT || fix_for(result) != nullptr) has_connected_ = false;
  if (const char* fix = fix_for(result)) throw ConfigError("{}; {}", failure, fix);
  throw Error("{}", failure);
}

HttpResponse fetch(HttpRequest request, const TlsFiles& tls, Duration timeout) {
  HttpCall call(std::move(request), tls, timeout);
  return call.finish(curl_easy_perform(call.handle()));
}

}  // namespace outferry
