#pragma once

#include <string>
#include <string_view>

#include "network/http.hpp"

// What AWS's APIs have in common: their addresses and their errors.
namespace outferry::auth {

bool is_aws_region(std::string_view text);

// The region in a host's name, as in db.x1.eu-west-1.rds.amazonaws.com, or else that of AWS_REGION or
// AWS_DEFAULT_REGION. Empty if there is none.
std::string aws_region_for(std::string_view host);

// The endpoint that AWS_ENDPOINT_URL_<variable_suffix> or AWS_ENDPOINT_URL names, or else the region's own.
Endpoint aws_endpoint(std::string_view service, std::string_view variable_suffix, std::string_view region);

// The authorities that AWS_CA_BUNDLE names, if any.
TlsFiles aws_authorities();

// An error in either of the forms that AWS has, JSON and XML.
struct AwsError {
  std::string code;  // without a namespace or the ending "Exception"
  std::string text;  // the code and the message, for people

  AwsError(std::string_view full_code, std::string_view message);
  static AwsError in(const HttpResponse& response);

  bool is_throttling() const;
  bool is_about_login() const;  // the keys are unknown, wrong or expired
};

}  // namespace outferry::auth
