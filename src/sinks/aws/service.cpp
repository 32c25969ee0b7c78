#include "sinks/aws/service.hpp"

#include <algorithm>

namespace outferry::aws {

Call json_call(std::string_view version, std::string target, std::string body) {
  Call call;
  call.request.body = std::move(body);
  call.request.headers["content-type"] = fmt::format("application/x-amz-json-{}", version);
  call.request.headers["x-amz-target"] = std::move(target);
  return call;
}

BatchVerdict Service::judge(const auth::AwsError& error) const {
  const auto is_among = [&](std::initializer_list<std::string_view> codes) {
    return std::ranges::count(codes, error.code) > 0;
  };
  if (error.is_throttling()) return {Outcome::down, "AWS is throttling: " + error.text};
  if (error.is_about_login()) return {Outcome::down, "AWS refuses the login: " + error.text};
  if (is_among({"QueueDoesNotExist", "NonExistentQueue", "NotFound"}))
    return {Outcome::failed, error.text + "; create it, or check the region and the account"};
  // None is `rejected`: the limit that a message broke may be a setting of its queue or topic.
  if (is_among({"InvalidMessageContents", "InvalidParameter", "InvalidParameterValue",
                "ParameterValueInvalid", "InvalidAttributeName", "InvalidAttributeValue", "MissingParameter",
                "BatchRequestTooLong", "Validation", "ValidationError", "MalformedDetail", "InvalidArgument",
                "HTTP 413"})) {
    return {Outcome::refused, error.text};
  }
  return {Outcome::unavailable, error.text};
}

HttpRequest sign(Call call, const Settings& settings, const auth::AwsKeys& keys) {
  const auth::AwsSigner signer{keys, settings.region, call.sts ? "sts" : std::string_view(settings.service),
                               wall_time()};
  signer.sign(call.request, call.sts.value_or(settings.endpoint));
  return std::move(call.request);
}

}  // namespace outferry::aws
