#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.hpp"

namespace outferry::admin {

enum class Status : int {
  ok = 200,
  accepted = 202,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  conflict = 409,
  content_too_large = 413,
  too_many_requests = 429,
  too_many_headers = 431,
  unavailable = 503,
};

// Ends a request with a status and a message that names the fix.
class Refusal : public Error {
 public:
  template <typename... Args>
  Refusal(Status with, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), status(with) {}

  Status status;
};

inline constexpr std::string_view path_with_body = "/api/v1/repair";

// An HTTP request.
struct Request {
  std::string method;  // HEAD reads as GET
  std::string path;
  std::string client;  // its address
  // Reads the body, of which the caller must know the size to be within its limit.
  std::function<std::string()> read_body;
  std::int64_t body_bytes = 0;
  std::map<std::string, std::string, std::less<>> headers;                  // by lower-case name
  std::map<std::string, std::vector<std::string>, std::less<>> parameters;  // decoded, and valid UTF-8

  std::optional<std::string_view> header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::nullopt : std::optional<std::string_view>(found->second);
  }

  std::vector<std::string> all(std::string_view name) const {
    const auto found = parameters.find(name);
    return found == parameters.end() ? std::vector<std::string>() : found->second;
  }

  std::optional<std::string> parameter(std::string_view name) const {
    auto values = all(name);
    if (values.size() > 1) throw Refusal(Status::bad_request, "give the parameter `{}` only once", name);
    return values.empty() ? std::nullopt : std::optional(std::move(values[0]));
  }
};

struct Response {
  std::string body;
  Status status = Status::ok;
  std::string_view content_type = "application/json";
};

}  // namespace outferry::admin
