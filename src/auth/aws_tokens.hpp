#pragma once

#include "auth/token.hpp"

// The tokens by which MSK and RDS take an IAM identity. Each is a signed URL, made without asking any server.
namespace outferry::auth {

std::shared_ptr<TokenSource> msk_tokens(const std::string& region);

// A password for one login. `region` may be empty if the host's name or the environment has it. Blocks while
// the keys are fetched.
std::string rds_token(const HostPort& server, const std::string& user, std::string region);

}  // namespace outferry::auth
