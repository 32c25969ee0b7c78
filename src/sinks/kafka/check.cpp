#include "sinks/kafka/check.hpp"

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

// Whether the error is a broker's refusal of our certificate. Under TLS 1.3 that comes after the handshake,
// and gets no code of its own.
bool is_certificate_alert(std::string_view text) {
  return contains_any(text, {"alert bad certificate", "alert certificate", "alert unknown ca"});
}

// Reads the producer's errors into `trouble`. Throws ConfigError for what a person must fix.
void read_errors(Producer& producer, Trouble& trouble) {
  while (const auto event = producer.next_event()) {
    const auto code = rd_kafka_event_error(event.get());
    const auto text = printable(rd_kafka_event_error_string(event.get()), 400);
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
      throw ConfigError("Kafka refuses the login; check the user, password and sasl.mechanism{} ({})",
                        scram_hint(producer), text);
    }
    if (code == RD_KAFKA_RESP_ERR__SSL || is_certificate_alert(text)) {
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
    read_errors(producer, trouble);
    if (trouble.is_every_broker_down && timeout_ms > 500) break;
  }
  throw Error("cannot reach {}: {}", settings.description, trouble.cause);
}

}  // namespace outferry::kafka
