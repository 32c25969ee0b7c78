#include "admin/server/http_server.hpp"

#include <civetweb.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <span>

#include "operations/plan.hpp"
#include "support/exhaustion.hpp"
#include "support/text.hpp"

namespace outferry::admin {
namespace {

// The console needs nothing but its own files, and no page may frame it or read its answers.
constexpr const char* common_headers =
    "Cache-Control: no-store\r\n"
    "Connection: close\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n";

// The library's first message on this thread, which is the cause when it fails to start.
thread_local char first_complaint[200];

std::string decode(std::string_view encoded) {
  std::string text(encoded.size() + 1, '\0');
  text.resize(mg_url_decode(encoded.data(), static_cast<int>(encoded.size()), text.data(),
                            static_cast<int>(text.size()), 1));
  if (!is_utf8(text) || text.find('\0') != std::string::npos) {
    throw Refusal(Status::bad_request, "parameters must be percent-encoded UTF-8, without NUL");
  }
  return text;
}

std::string read_body(mg_connection* connection, std::size_t size) {
  std::string body(size, '\0');
  for (std::size_t filled = 0; filled < size;) {
    const int read = mg_read(connection, body.data() + filled, size - filled);
    if (read <= 0) throw Refusal(Status::bad_request, "the body is shorter than its Content-Length");
    filled += read;
  }
  return body;
}

Request read_request(mg_connection* connection, const mg_request_info& info) {
  // A full list of headers is refused: the library drops those that do not fit, and one of them could be a
  // reason to refuse.
  if (info.num_headers >= MG_MAX_HEADERS) {
    throw Refusal(Status::too_many_headers, "send fewer than {} headers", MG_MAX_HEADERS);
  }
  Request request{info.request_method, info.local_uri != nullptr ? info.local_uri : ""};
  if (request.method == "HEAD") request.method = "GET";
  for (const mg_header& header : std::span(info.http_headers, info.num_headers)) {
    const auto [entry, is_new] = request.headers.try_emplace(lowercase(header.name), trim(header.value));
    if (!is_new) entry->second.append(", ").append(header.value);
  }
  if (request.header("transfer-encoding") || (info.content_length > 0 && request.path != path_with_body)) {
    throw Refusal(Status::content_too_large,
                  "only a repair takes a body, with a Content-Length; put the parameters in the query");
  }
  request.client = info.remote_addr;
  request.body_bytes = std::max<std::int64_t>(info.content_length, 0);
  request.read_body = [connection, size = request.body_bytes] { return read_body(connection, size); };
  for (const auto pair : split(info.query_string != nullptr ? info.query_string : "", '&')) {
    if (pair.empty()) continue;
    const auto equals = pair.find('=');
    request.parameters[decode(pair.substr(0, equals))].push_back(
        equals == std::string_view::npos ? "" : decode(pair.substr(equals + 1)));
  }
  return request;
}

Response failure(Status status, const std::exception& error) {
  std::string body = R"({"error":)";
  append_json_string(body, printable(explain(error), 1000));
  if (dynamic_cast<const operations::UnknownResult*>(&error) != nullptr) body += R"(,"result":"unknown")";
  return {body + '}', status};
}

void send(mg_connection* connection, const Response& response, bool with_body) {
  const int code = static_cast<int>(response.status);
  auto text = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}{}\r\n", code,
                          mg_get_response_code_text(connection, code), response.content_type,
                          response.body.size(), common_headers,
                          response.status == Status::unauthorized ? "WWW-Authenticate: Bearer\r\n" : "");
  if (with_body) text += response.body;
  mg_write(connection, text.data(), text.size());
}

}  // namespace

HttpServer::HttpServer(const std::string& host, int port, Handler handler) : handler_(std::move(handler)) {
  static const auto initialized = mg_init_library(0);
  static_cast<void>(initialized);
  if (host.starts_with('[') && mg_check_feature(MG_FEATURES_IPV6) == 0) {
    throw ConfigError("this system's CivetWeb library was built without IPv6; give --listen an IPv4 address");
  }
  const auto address = fmt::format("{}:{}", host, port);
  // A connection keeps its thread until its one request is answered or overdue.
  const char* options[] = {"listening_ports",
                           address.c_str(),  //
                           "num_threads",
                           "24",  //
                           "max_request_size",
                           "16384",  //
                           "request_timeout_ms",
                           "3000",  //
                           "enable_keep_alive",
                           "no",  //
                           nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = on_request;
  // Nothing that a client does is logged, so no client can flood the log.
  callbacks.log_message = [](const mg_connection*, const char* message) {
    if (first_complaint[0] == 0) std::snprintf(first_complaint, sizeof first_complaint, "%s", message);
    return 1;
  };
  context_ = mg_start(&callbacks, this, options);
  if (context_ == nullptr) {
    throw ConfigError("cannot listen on {} ({}); give --listen a free port on an address of this machine",
                      address, static_cast<const char*>(first_complaint));
  }
}

HttpServer::~HttpServer() { mg_stop(context_); }

int HttpServer::port() const {
  mg_server_port bound{};
  mg_get_server_ports(context_, 1, &bound);
  return bound.port;
}

int HttpServer::on_request(mg_connection* connection) try {
  const mg_request_info& info = *mg_get_request_info(connection);
  Response response;
  try {
    // The handler runs on a thread of its own, because the library's threads have 100 kB of stack, too little
    // for a database's client library. The program's thread_local variables come out of that stack too, so
    // none of them may be large.
    const Handler& handler = static_cast<HttpServer*>(info.user_data)->handler_;
    response = std::async(std::launch::async, std::cref(handler), read_request(connection, info)).get();
  } catch (const Refusal& refusal) {
    response = failure(refusal.status, refusal);
  } catch (const std::exception& error) {
    response = failure(Status::unavailable, error);
  }
  // Keep-alive is turned off, so that the library does not go on to read a body of any length.
  mg_disable_connection_keep_alive(connection);
  send(connection, response, std::string_view(info.request_method) != "HEAD");
  return static_cast<int>(response.status);
} catch (const std::exception&) {
  // There is no memory for an answer, and an exception must not pass through the library.
  mg_disable_connection_keep_alive(connection);
  return static_cast<int>(Status::unavailable);
}

}  // namespace outferry::admin
