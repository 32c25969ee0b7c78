#pragma once

#include <memory>
#include <string>

#include "auth/aws_signer.hpp"
#include "auth/renewing.hpp"

namespace outferry::auth {

using AwsCredentials = Renewing<AwsKeys>;

// This process's keys, from the first of these that is set up: variables, a profile, a web identity, a
// container's agent, the instance's metadata. Roles are assumed in `region`.
std::shared_ptr<AwsCredentials> aws_credentials(const std::string& region);

}  // namespace outferry::auth
