#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <string>
#include <vector>

#include "auth/token.hpp"
#include "network/url.hpp"
#include "support/setting.hpp"

namespace outferry::kafka {

// A login by OAUTHBEARER with tokens that the sink gets itself, since many builds of librdkafka cannot.
struct TokenLogin {
  std::shared_ptr<auth::TokenSource> tokens;  // null if the settings ask for no such login
  std::vector<std::string> extensions;        // names and values in turn

  static SettingList declared_settings();

  // `mechanism` is the option sasl.mechanism.
  static TokenLogin take(Options& options, std::string_view mechanism, const HostPort& broker);

  // Gives the client the current token, unless that is `given`. Never blocks. Throws Error if there is none.
  void refresh(rd_kafka_t* client, auth::TokenSource::Held& given) const;
};

}  // namespace outferry::kafka
