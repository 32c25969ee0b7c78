#include "network/url.hpp"

#include <curl/curl.h>

#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/handle.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

using CurlUrl = Handle<CURLU, curl_url_cleanup>;

[[noreturn]] void refuse(std::string_view cause) {
  throw ConfigError(
      "cannot read the URL ({}); write scheme://user:password@host:port/path, and percent-encode special "
      "characters in the password",
      cause);
}

CurlUrl parse_one(const std::string& text) {
  CurlUrl url(curl_url());
  const auto code =
      curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS);
  if (code != CURLUE_OK) refuse(curl_url_strerror(code));
  return url;
}

std::optional<std::string> part(const CurlUrl& url, CURLUPart which) {
  char* value = nullptr;
  if (curl_url_get(url.get(), which, &value, 0) != CURLUE_OK) return std::nullopt;
  return Handle<char, curl_free>(value).get();
}

HostPort host_of(const CurlUrl& url, int default_port) {
  auto host = part(url, CURLUPART_HOST).value_or("");
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const auto port = part(url, CURLUPART_PORT);
  return {host, port ? std::stoi(*port) : default_port};
}

}  // namespace

std::string HostPort::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::string Url::describe() const {
  std::string out = scheme + "://";
  for (const auto& host : hosts) out += host.text() + (&host == &hosts.back() ? "" : ",");
  return path.empty() ? out : out + "/" + path;
}

Url parse_url(std::string_view text, int default_port, Options& options) {
  const auto slashes = text.find("://");
  if (slashes == std::string_view::npos) refuse("no // after the scheme");
  const auto authority_end = std::min(text.find_first_of("/?#", slashes + 3), text.size());
  const auto at = text.substr(0, authority_end).rfind('@');
  const auto hosts_begin = at == std::string_view::npos ? slashes + 3 : at + 1;
  // An @ after the host is refused, or the start of a password with a bare slash would be taken for the host,
  // and logged.
  const auto tail = text.substr(authority_end);
  if (tail.substr(0, tail.find('=')).find('@') != std::string_view::npos) refuse("an @ after the host");

  // libcurl reads one host, so a list is parsed as one URL per host.
  Url result;
  CurlUrl url;
  for (const auto host : split(text.substr(hosts_begin, authority_end - hosts_begin), ',')) {
    if (host.empty()) refuse("no host");
    url = parse_one(fmt::format("{}{}{}", text.substr(0, hosts_begin), host, tail));
    result.hosts.push_back(host_of(url, default_port));
  }
  result.scheme = lowercase(text.substr(0, slashes));
  if (const auto user = part(url, CURLUPART_USER); user && !user->empty())
    result.user = percent_decode(*user);
  if (const auto password = part(url, CURLUPART_PASSWORD)) result.password = percent_decode(*password);
  result.path = percent_decode(part(url, CURLUPART_PATH).value_or("/").substr(1));
  const auto query = part(url, CURLUPART_QUERY).value_or("");
  for (const auto pair : split(query, '&')) {
    if (pair.empty()) continue;
    const auto equals = pair.find('=');
    if (equals == std::string_view::npos) refuse("a parameter with no value");
    options.set(percent_decode(pair.substr(0, equals)), percent_decode(pair.substr(equals + 1)), "the URL");
  }
  return result;
}

}  // namespace outferry
