#pragma once

#include "auth/token.hpp"

namespace outferry::pubsub {

// Tokens for Pub/Sub by Google's Application Default Credentials: from this file, or else the one that
// GOOGLE_APPLICATION_CREDENTIALS names, or else gcloud's, or else from the metadata server.
std::shared_ptr<auth::TokenSource> google_tokens(const std::string& credentials_file);

}  // namespace outferry::pubsub
