#include "auth/aws_tokens.hpp"

#include "auth/aws_api.hpp"
#include "auth/aws_credentials.hpp"

namespace outferry::auth {
namespace {

constexpr std::chrono::seconds iam_token_life{900};

}  // namespace

std::shared_ptr<TokenSource> msk_tokens(const std::string& region) {
  return std::make_shared<TokenSource>([region] {
    const auto keys = aws_credentials(region)->wait();
    const auto host = fmt::format("kafka.{}.amazonaws.com", region);
    const AwsSigner signer{keys->secret, region, "kafka-cluster", wall_time()};
    const auto query = signer.presign(host, {{"Action", "kafka-cluster:Connect"}}, iam_token_life);
    // A token dies with the keys that signed it.
    return Token{to_base64url(fmt::format("https://{}/?{}&User-Agent=outferry", host, query)), keys->origin,
                 std::min(keys->expires_at.value_or(Timestamp::max()), signer.now + iam_token_life)};
  });
}

std::string rds_token(const HostPort& server, const std::string& user, std::string region) {
  if (region.empty()) region = aws_region_for(server.host);
  if (!is_aws_region(region))
    throw ConfigError("an IAM login needs a region; add aws_region=REGION to the URL");
  if (user.empty()) throw ConfigError("an IAM login needs the database's user; put it in the URL");
  const auto keys = aws_credentials(region)->wait();
  const AwsSigner signer{keys->secret, region, "rds-db", wall_time()};
  const auto host = lowercase(server.text());
  return host + "/?" + signer.presign(host, {{"Action", "connect"}, {"DBUser", user}}, iam_token_life);
}

}  // namespace outferry::auth
