#pragma once

#include <map>
#include <string>

namespace outferry::auth {

// A profile's settings, by their names in lower case.
using AwsProfile = std::map<std::string, std::string>;

// The profiles in AWS's shared config and credentials files, by name. A missing file has none.
std::map<std::string, AwsProfile> read_aws_profiles();

}  // namespace outferry::auth
