#pragma once

#include <curl/curl.h>

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "core/time.hpp"
#include "network/tls_files.hpp"
#include "network/url.hpp"
#include "support/handle.hpp"

// Calls to the HTTP APIs of clouds and token services.
namespace outferry {

// The address of an API, which has no login and no query.
struct Endpoint {
  bool uses_tls = true;
  HostPort server;
  std::string path = "/";

  std::string authority() const;  // as in the Host header, so without the scheme's usual port
  std::string origin() const { return (uses_tls ? "https://" : "http://") + authority(); }
  std::string url() const { return origin() + path; }

  // Throws a ConfigError that names `setting`.
  static Endpoint parse(std::string_view url, std::string_view setting);
};

struct HttpRequest {
  std::string method = "POST";
  std::string url;
  std::map<std::string, std::string> headers;  // names in lower case
  std::string body;
};

struct HttpResponse {
  long status = 0;
  std::string body;
};

// Percent-encodes all but RFC 3986's unreserved characters.
std::string url_encode(std::string_view text);

// NAME=VALUE&..., as a query or the body of a form. A field with an empty value is left out.
std::string encode_form(const std::map<std::string, std::string>& fields);
HttpRequest post_form(std::string url, const std::map<std::string, std::string>& fields);

// One request, for a multi handle to run. HTTPS goes through the environment's proxy, as in the vendors' own
// clients. Plain HTTP never does, since it is for loopback and metadata addresses.
class HttpCall {
 public:
  HttpCall(HttpRequest request, const TlsFiles& tls, Duration timeout);
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;

  CURL* handle() const { return easy_.get(); }
  bool has_connected() const { return has_connected_; }

  // Takes the result of the transfer. Throws ConfigError for a refused certificate, and Error if there was no
  // whole answer. An error shows no more of the URL than its host.
  HttpResponse finish(CURLcode result);

 private:
  HttpRequest request_;
  HttpResponse response_;
  bool has_connected_ = false;
  char error_[CURL_ERROR_SIZE] = "";
  Handle<curl_slist, curl_slist_free_all> headers_;
  Handle<CURL, curl_easy_cleanup> easy_;
};

// Makes one request and waits for its answer. Throws as HttpCall::finish() does.
HttpResponse fetch(HttpRequest request, const TlsFiles& tls = {}, Duration timeout = std::chrono::seconds(5));

}  // namespace outferry
