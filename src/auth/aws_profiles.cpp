#include "auth/aws_profiles.hpp"

#include <unistd.h>

#include <algorithm>

#include "auth/token.hpp"
#include "support/environment.hpp"

namespace outferry::auth {
namespace {

// In the config file, a profile's section is "[profile NAME]", but for "[default]".
void add_profiles(std::map<std::string, AwsProfile>& profiles, std::string path, bool is_config) {
  if (path.starts_with("~/")) path.replace(0, 1, environment_variable("HOME"));
  if (access(path.c_str(), F_OK) != 0 || path == "/dev/null") return;
  auto content = read_secret_file(path);
  std::ranges::replace(content, '\r', '\n');
  AwsProfile* profile = nullptr;
  for (auto line : split(content, '\n')) {
    line = trim(line.substr(0, std::min(line.find(" #"), line.find(" ;"))));
    if (line.starts_with('[')) {
      auto name = trim(line.substr(1, line.find(']') - 1));
      const bool has_prefix = is_config && name.starts_with("profile ");
      if (has_prefix) name = trim(name.substr(name.find(' ')));
      profile = has_prefix || !is_config || name == "default" ? &profiles[std::string(name)] : nullptr;
    } else if (const auto equals = line.find('='); profile != nullptr && equals != std::string_view::npos) {
      (*profile)[lowercase(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
    }
  }
}

}  // namespace

std::map<std::string, AwsProfile> read_aws_profiles() {
  std::map<std::string, AwsProfile> profiles;
  add_profiles(profiles, environment_variable("AWS_CONFIG_FILE", "~/.aws/config"), true);
  add_profiles(profiles, environment_variable("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), false);
  return profiles;
}

}  // namespace outferry::auth
