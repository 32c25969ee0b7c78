#include <openssl/evp.h>

#include "network/json_answer.hpp"
#include "sinks/aws/envelope.hpp"
#include "sinks/aws/service.hpp"
#include "support/encoding.hpp"
#include "support/json_object.hpp"

namespace outferry::sqs {
namespace {

constexpr std::size_t max_remembered_queues = 10'000;

std::optional<std::string> find_queue_defect(std::string_view topic) {
  return aws::find_name_defect(topic, 80);
}

// SQS uses MD5 as a checksum, so it may come from outside a FIPS provider.
std::string md5_in_hex(std::string_view bytes) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  std::size_t size = 0;
  EVP_Q_digest(nullptr, "MD5", "-fips", bytes.data(), bytes.size(), digest, &size);
  return to_hex({reinterpret_cast<const char*>(digest), size});
}

class Sqs final : public aws::Service {
 public:
  Sqs(std::string_view source, std::string account) : source_(source), account_(std::move(account)) {}

  BatchEntry encode(const Message& message, std::size_t place) override {
    if (const auto defect = find_queue_defect(message.topic)) throw Unsendable("{}", *defect);
    const aws::Envelope envelope(message, source_);
    JsonObject attributes;
    for (const auto& [name, value] : envelope.attributes()) {
      auto& out = attributes.add(name) += R"({"DataType":"String","StringValue":)";
      append_json_string(out, value);
      out += '}';
    }
    JsonObject entry;
    entry.add_text("Id", std::to_string(place));
    entry.add_text("MessageBody", envelope.body());
    entry.add("MessageAttributes") += std::move(attributes).finish();
    if (!envelope.group().empty()) {
      entry.add_text("MessageGroupId", envelope.group());
      entry.add_text("MessageDeduplicationId", envelope.deduplication());
    }
    return {(place == 0 ? "" : ",") + std::move(entry).finish(), envelope.counted_bytes(),
            md5_in_hex(envelope.body())};
  }

  std::optional<aws::Call> lookup(const std::string& topic) override {
    if (urls_.contains(topic)) return std::nullopt;
    Json question{{"QueueName", topic}};
    if (!account_.empty()) question["QueueOwnerAWSAccountId"] = account_;
    return aws::json_call("1.0", "AmazonSQS.GetQueueUrl", question.dump());
  }

  void take_lookup(const std::string& topic, const std::string& body) override {
    const std::string url(text_member(parse_json(body), "QueueUrl"));
    if (!url.ends_with("/" + topic)) throw Error("the answer has no URL for the queue \"{}\"", topic);
    if (urls_.size() >= max_remembered_queues) urls_.clear();
    urls_[topic] = url;
  }

  void forget(const std::string& topic) override { urls_.erase(topic); }

  aws::Call send(const RequestBatch& batch) override {
    return aws::json_call(
        "1.0", "AmazonSQS.SendMessageBatch",
        fmt::format(R"({{"QueueUrl":{},"Entries":[{}]}})", Json(urls_.at(batch.topic)).dump(), batch.text));
  }

  std::vector<BatchVerdict> read_answer(const RequestBatch& batch, const std::string& body) override {
    std::vector<BatchVerdict> verdicts(batch.digests.size(), aws::unconfirmed());
    const auto answer = parse_json(body);
    const auto place_of = [](const Json& entry) {
      return static_cast<std::size_t>(parse_integer(text_member(entry, "Id")).value_or(-1));
    };
    for (const auto& entry : member(answer, "Successful")) {
      const auto place = place_of(entry);
      if (place < verdicts.size() && !text_member(entry, "MessageId").empty() &&
          text_member(entry, "MD5OfMessageBody") == batch.digests[place]) {
        verdicts[place] = {Outcome::delivered};
      }
    }
    for (const auto& entry : member(answer, "Failed")) {
      if (const auto place = place_of(entry); place < verdicts.size())
        verdicts[place] = judge({text_member(entry, "Code"), text_member(entry, "Message")});
    }
    return verdicts;
  }

 private:
  std::string source_;
  std::string account_;
  std::map<std::string, std::string> urls_;  // by the queue's name
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  auto settings = aws::Settings::take(url, options, "sqs", "SQS");
  const auto account = aws::take_account(options, settings);
  options.refuse_unknown();
  const auto open = [account](std::string_view source) { return std::make_unique<Sqs>(source, account); };
  return aws::make_destination(std::move(settings), {open, find_queue_defect});
}

}  // namespace

SinkKind kind() {
  return {.title = "Amazon SQS",
          .schemes = {"sqs"},
          .url_forms = "sqs://",
          .settings = concatenate({{aws::account_setting}, aws::Settings::declared_settings()}),
          .parse = parse};
}

}  // namespace outferry::sqs
