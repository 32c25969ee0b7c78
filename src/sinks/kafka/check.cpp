#include "sinks/kafka/check.hpp"

#include "network/tls_refusal.hpp"
#include "sinks/kafka/producer.hpp"
#include "sinks/kafka/topic_risks.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::kafka {
namespace {

struct Trouble {
  std::string cause = "no answer";
  bool is_every_broker_down = false;
};

std::string scram_hint(const Producer& producer) {
  constexpr int first_sound_version = 0x020601ff;
  char mechanism[32] = "";
  std::size_t size = sizeof mechanism;
  rd_kafka_conf_get(rd_kafka_conf(producer.client()), "sasl.mechanisms", mechanism, &size);
  if (rd_kafka_version() >= first_sound_version || !std::string_view(mechanism).starts_with("SCRAM"))
    return "";
  return fmt::format("; SCRAM with Kafka 4 needs librdkafka 2.6.1 or later, and this is {}",
                     rd_kafka_version_str());
}

// Whether an authentication error is the broker's verdict. librdkafka gives the same code to a link that is
// cut during the login and to a token service that is down, so only its words tell.
bool is_login_verdict(std::string_view text) {
  return contains_any(
      text, {"SASL authentication error", rd_kafka_err2str(RD_KAFKA_RESP_ERR_UNSUPPORTED_SASL_MECHANISM),
             rd_kafka_err2str(RD_KAFKA_RESP_ERR_ILLEGAL_SASL_STATE)});
}

// Reads the producer's errors into `trouble`. Throws ConfigError for what a person must fix.
void read_errors(Producer& producer, const Settings& settings, Trouble& trouble) {
  while (const auto event = producer.next_event()) {
    // librdkafka asks the application for a token only if it has no way to get one itself.
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH &&
        !settings.token_login.tokens) {
      throw ConfigError(
          "OAUTHBEARER has no source of tokens; set token_url, client_id and client_secret, or token_file");
    }
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_ERROR) continue;
    const auto code = rd_kafka_event_error(event.get());
    const auto text = printable(rd_kafka_event_error_string(event.get()), 400);
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && is_login_verdict(text)) {
      if (const auto& tokens = settings.token_login.tokens)
        throw ConfigError("Kafka refuses the login with a token from {} ({})", tokens->wait()->origin, text);
      throw ConfigError("Kafka refuses the login; check the user, password and sasl.mechanism{} ({})",
                        scram_hint(producer), text);
    }
    // librdkafka's own code does not tell. It has the TLS code for a cut link, and the transport's for an
    // alert that comes after the handshake.
    if (tls_refusal_in(text) != TlsRefusal::none) {
      throw ConfigError("a certificate is refused; check the host name, ca_file and cert_file ({})", text);
    }
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      trouble.is_every_broker_down = true;
    } else {
      trouble.cause = text;
    }
  }
}

}  // namespace

std::vector<std::string> check_cluster(const Settings& settings) {
  if (settings.token_login.tokens) settings.token_login.tokens->wait();
  const Wakeup unused;
  Producer producer(settings, unused);
  Trouble trouble;
  // The first waits are short, because errors show only between requests. The last is long enough to try a
  // name's second address.
  for (const int timeout_ms : {500, 1000, 4000}) {
    if (const auto cluster = producer.read_metadata(false, std::chrono::milliseconds(timeout_ms))) {
      auto warnings = find_topic_risks(producer, settings);
      if (cluster->broker_cnt == 1) {
        warnings.emplace_back(
            "Kafka has one broker, so a delivered event has one copy; use three, with min.insync.replicas=2");
      }
      return warnings;
    }
    read_errors(producer, settings, trouble);
    if (trouble.is_every_broker_down && timeout_ms > 500) break;
  }
  throw Error("cannot reach {}: {}", settings.description, trouble.cause);
}

}  // namespace outferry::kafka
