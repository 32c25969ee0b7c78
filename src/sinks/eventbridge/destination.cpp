#include "network/json_answer.hpp"
#include "sinks/aws/service.hpp"
#include "sinks/common/attributes.hpp"
#include "sinks/eventbridge/detail.hpp"
#include "support/json_object.hpp"

namespace outferry::eventbridge {
namespace {

const BooleanSetting data_setting({"data", "true|false", "Add a JSON payload as a value, for rules to match"},
                                  true);
const BooleanSetting verify_bus_setting({"verify_bus", "true|false",
                                         "Send only while the bus is known to exist"},
                                        true);

constexpr std::size_t max_source_bytes = 256;
constexpr std::size_t max_detail_type_bytes = 128;
constexpr std::size_t max_entry_bytes = 1'000'000 - 1;
constexpr std::size_t time_bytes = 14;  // what EventBridge counts for an entry's time
constexpr Duration verification_interval = std::chrono::seconds(5);

std::optional<std::string> find_source_defect(std::string_view topic) {
  if (topic.size() <= max_source_bytes && !topic.starts_with("aws.")) return std::nullopt;
  return fmt::format(
      R"(the topic "{}" is no source for EventBridge: it starts with "aws." or is over {} bytes long)",
      printable(topic, 60), max_source_bytes);
}

struct Bus {
  std::string name;
  bool has_data;
  bool is_verified;
};

class EventBridge final : public aws::Service {
 public:
  explicit EventBridge(Bus bus) : bus_(std::move(bus)) {}

  BatchEntry encode(const Message& message, std::size_t place) override {
    auto defect = find_source_defect(message.topic);
    if (!defect) defect = find_attribute_defect(message, attribute_rules());
    if (defect) throw Unsendable("{}", *defect);
    const auto type = message.type.empty() ? message.topic : message.type;
    if (type.size() > max_detail_type_bytes)
      throw Unsendable("the type, or the topic in its place, is over {} bytes long", max_detail_type_bytes);

    const auto too_large = [&](std::size_t bytes) {
      return Unsendable(
          "the entry takes at least {} bytes, and EventBridge allows {}{}", bytes, max_entry_bytes,
          bus_.has_data ? "; with the sink option data=false, a JSON payload is in it only once" : "");
    };
    if (const auto bytes = message.payload.value_or("").size(); bytes > max_entry_bytes)
      throw too_large(bytes);
    const auto detail = detail_of(message, bus_.has_data);
    const auto bytes = time_bytes + message.topic.size() + type.size() + detail.size();
    if (bytes > max_entry_bytes) throw too_large(bytes);

    JsonObject entry;
    entry.add_text("EventBusName", bus_.name);
    entry.add_text("Source", message.topic);
    entry.add_text("DetailType", type);
    if (message.created_at)
      entry.add("Time") += std::to_string(message.created_at->time_since_epoch() / std::chrono::seconds(1));
    entry.add_text("Detail", detail);
    return {(place == 0 ? "" : ",") + std::move(entry).finish(), bytes};
  }

  // PutEvents reports success for a bus that does not exist, and drops the events.
  std::optional<aws::Call> lookup(const std::string& /*topic*/) override {
    if (!bus_.is_verified || Clock::now() < verified_until_) return std::nullopt;
    return describe_bus();
  }

  void take_lookup(const std::string& /*topic*/, const std::string& body) override {
    if (text_member(parse_json(body), "Arn").empty()) throw Error("the answer does not describe the bus");
    verified_until_ = Clock::now() + verification_interval;
  }

  void forget(const std::string& /*topic*/) override { verified_until_ = {}; }

  aws::Call send(const RequestBatch& batch) override {
    return aws::json_call("1.1", "AWSEvents.PutEvents", fmt::format(R"({{"Entries":[{}]}})", batch.text));
  }

  // The results have no ids, and are in the order of the entries.
  std::vector<BatchVerdict> read_answer(const RequestBatch& /*batch*/, const std::string& body) override {
    std::vector<BatchVerdict> verdicts;
    const auto answer = parse_json(body);
    for (const auto& entry : member(answer, "Entries")) {
      if (const auto code = text_member(entry, "ErrorCode"); !code.empty()) {
        verdicts.push_back(judge({code, text_member(entry, "ErrorMessage")}));
      } else {
        verdicts.push_back(text_member(entry, "EventId").empty() ? aws::unconfirmed()
                                                                 : BatchVerdict{Outcome::delivered});
      }
    }
    return verdicts;
  }

  std::optional<aws::Call> probe() override {
    return bus_.is_verified ? std::nullopt : std::optional(describe_bus());
  }

  BatchVerdict judge(const auth::AwsError& error) const override {
    if (error.code == "ResourceNotFound")
      return {Outcome::down, error.text + "; create the bus, or check the URL"};
    if (bus_.is_verified && error.code == "AccessDenied" && contains_any(error.text, {"DescribeEventBus"}))
      return {Outcome::down, error.text + "; allow that, or set the sink option verify_bus=false"};
    return Service::judge(error);
  }

 private:
  aws::Call describe_bus() const {
    return aws::json_call("1.1", "AWSEvents.DescribeEventBus", Json{{"Name", bus_.name}}.dump());
  }

  Bus bus_;
  Instant verified_until_;
};

std::unique_ptr<Destination> parse(std::string_view url, Options options) {
  auto settings = aws::Settings::take(url, options, "events", "EVENTBRIDGE");
  Bus bus{settings.path.empty() ? "default" : settings.path, data_setting.take(options),
          verify_bus_setting.take(options)};
  if (printable_ascii(bus.name, 1600) != bus.name)
    throw ConfigError("the URL's path must be a bus's name or ARN, as in eventbridge://eu-west-1/orders");
  // The default bus cannot be deleted.
  bus.is_verified = bus.is_verified && bus.name != "default";
  options.refuse_unknown();
  const auto open = [bus](std::string_view /*source*/) { return std::make_unique<EventBridge>(bus); };
  return aws::make_destination(std::move(settings), {open, find_source_defect});
}

}  // namespace

SinkKind kind() {
  return {.title = "Amazon EventBridge",
          .schemes = {"eventbridge"},
          .url_forms = "eventbridge://",
          .settings = concatenate({{data_setting, verify_bus_setting}, aws::Settings::declared_settings()}),
          .parse = parse};
}

}  // namespace outferry::eventbridge
