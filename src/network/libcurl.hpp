#pragma once

#include <curl/curl.h>

#include "network/tls_files.hpp"
#include "support/error.hpp"

// What every user of libcurl's transfers needs.
namespace outferry {

// Sets libcurl up for the process, on the first call.
void start_libcurl();

template <typename Value>
void set_option(CURL* handle, CURLoption option, Value value) {
  const auto result = curl_easy_setopt(handle, option, value);
  if (result != CURLE_OK) throw Error("libcurl refused a setting: {}", curl_easy_strerror(result));
}

void require_multi(CURLMcode result);

// Limits a handle to HTTP/1.1, with no redirects and with verified TLS. That version has one request on a
// connection at a time, so a stalled request holds up no other.
void configure_transfer(CURL* handle, const TlsFiles& tls);

// Advice for the error, or null unless a setting is at fault.
const char* fix_for(CURLcode result);

}  // namespace outferry
