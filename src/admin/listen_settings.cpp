#include <algorithm>
#include <cctype>

#include "admin/listen.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::admin {
namespace {

using namespace std::chrono_literals;

// A token this long cannot be guessed over a network, so wrong tokens need no lockout.
constexpr std::size_t min_token_length = 16;
constexpr std::size_t max_token_length = 1024;

const Setting listen_setting{"listen", "[HOST:]PORT",
                             "Serve metrics, health checks and the console (on 127.0.0.1 with no host)"};
const Setting token_setting{"admin_token", "TOKEN",
                            "Turns on the console's payloads and actions; prefer OUTFERRY_ADMIN_TOKEN"};
const Setting hosts_setting{"allowed_hosts", "NAME,...",
                            "Host names by which browsers may reach the console"};
const DurationSetting sample_interval_setting(
    {"sample_interval", "TIME", "The shortest pause between the metrics' looks at the database"}, 1s,
    {50ms, 1h});

bool is_host(std::string_view host) {
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  const std::string_view punctuation = is_ipv6 ? "[]:." : "-._";
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.find(c) != std::string_view::npos;
  });
}

void take_address(const std::string& address, const Options& options, ListenSettings& settings) {
  const auto colon = address.rfind(':');
  const bool has_colon = colon != std::string::npos;
  if (has_colon && colon > 0) settings.host = lowercase(address.substr(0, colon));
  const auto port = parse_integer(has_colon ? address.substr(colon + 1) : address).value_or(-1);
  if (port < 0 || port > 65535 || !is_host(settings.host)) {
    options.refuse(listen_setting, "must be PORT or HOST:PORT, such as 9464 or 0.0.0.0:9464");
  }
  settings.port = static_cast<int>(port);
}

std::string take_token(Options& options) {
  auto token = options.text(token_setting).value_or("");
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!token.empty() && (token.size() < min_token_length || token.size() > max_token_length ||
                         !std::ranges::all_of(token, is_visible))) {
    options.refuse(token_setting,
                   "must be 16 to 1024 ASCII characters with no space; `openssl rand -hex 16` makes one");
  }
  return token;
}

}  // namespace

SettingList ListenSettings::declared_settings() {
  return {listen_setting, token_setting, hosts_setting, sample_interval_setting};
}

std::optional<ListenSettings> ListenSettings::take(Options& options, bool has_server) {
  ListenSettings settings{.token = take_token(options)};
  settings.sample_interval = sample_interval_setting.take(options);
  for (const auto& host : options.list(hosts_setting)) {
    if (!is_host(host)) options.refuse(hosts_setting, "takes host names, with no scheme, port or wildcard");
    settings.allowed_hosts.push_back(lowercase(host));
  }
  const auto address = options.text(listen_setting);
  if (!address) return std::nullopt;
  if (!has_server)
    options.refuse(listen_setting,
                   "needs the HTTP server, which this build leaves out; `make build` includes it");
  take_address(*address, options, settings);
  return settings;
}

}  // namespace outferry::admin
