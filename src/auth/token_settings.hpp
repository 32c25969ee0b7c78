#pragma once

#include "auth/token.hpp"
#include "support/setting.hpp"

// The options by which a sink gets bearer tokens. Each `take` gives null if its options are not set.
namespace outferry::auth {

extern const Setting token_file_setting;
std::shared_ptr<TokenSource> take_token_file(Options& options);

// A token file, or OAuth 2's client credentials.
SettingList token_settings();
std::shared_ptr<TokenSource> take_token_source(Options& options);

}  // namespace outferry::auth
