#pragma once

#include <memory>
#include <string>

#include "auth/aws_credentials.hpp"
#include "support/setting.hpp"

namespace outferry::aws {

struct Settings {
  std::string description;
  std::string service;  // its name in signatures and in its hosts' names
  std::string region;
  std::string path;  // of the URL, after the region
  Endpoint endpoint;
  TlsFiles tls;
  std::shared_ptr<auth::AwsCredentials> credentials;
  std::size_t concurrency = 0;
  Duration timeout{};

  static SettingList declared_settings();

  // Reads SCHEME://[KEY:SECRET@]REGION[/PATH] and the options above, and leaves any other option.
  // `variable_suffix` is as for aws_endpoint().
  static Settings take(std::string_view url, Options& options, std::string service,
                       std::string_view variable_suffix);
};

// The option of SQS and SNS, whose URLs have no path. Empty if it is not set.
extern const Setting account_setting;
std::string take_account(Options& options, Settings& settings);

}  // namespace outferry::aws
