#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "auth/aws_api.hpp"
#include "sinks/aws/settings.hpp"
#include "sinks/common/batching_sink.hpp"
#include "sinks/destination.hpp"

namespace outferry::aws {

// A request that is yet to be signed.
struct Call {
  HttpRequest request;
  std::optional<Endpoint> sts;  // set for a call that goes to STS, and not to the service
};

// A call in the protocol of SQS and EventBridge.
Call json_call(std::string_view version, std::string target, std::string body);

// The API of one AWS service, which does no I/O itself. One thread uses it.
class Service {
 public:
  virtual ~Service() = default;

  // As BatchClient::encode().
  virtual BatchEntry encode(const Message& message, std::size_t place) = 0;

  // What must be asked before a batch can go to this topic, if anything.
  virtual std::optional<Call> lookup(const std::string& topic) = 0;
  // Takes the body of the answer to that. Throws Error if it is not understood.
  virtual void take_lookup(const std::string& topic, const std::string& body) = 0;
  // Drops what was looked up, after the service has not found the topic.
  virtual void forget(const std::string& topic) = 0;

  virtual Call send(const RequestBatch& batch) = 0;
  // Reads the body of a successful answer. An entry is delivered only if the answer proves it.
  virtual std::vector<BatchVerdict> read_answer(const RequestBatch& batch, const std::string& body) = 0;

  // A call that changes nothing and tries the login, or nothing if the lookup of `probe_topic` did that.
  virtual std::optional<Call> probe() { return std::nullopt; }

  // What an error means, for a whole request or for one entry.
  virtual BatchVerdict judge(const auth::AwsError& error) const;
};

// The topic that `outferry check` looks up. It need not exist.
inline constexpr const char* probe_topic = "outferry-check";

// The verdict on an entry that the answer neither confirms nor refuses.
inline BatchVerdict unconfirmed() {
  return {Outcome::unavailable, "AWS's answer does not confirm the message"};
}

// Addresses and signs a call.
HttpRequest sign(Call call, const Settings& settings, const auth::AwsKeys& keys);

struct ServiceKind {
  // Takes what Destination::open() takes.
  std::function<std::unique_ptr<Service>(std::string_view source)> open;
  std::optional<std::string> (*find_topic_defect)(std::string_view topic);
};

std::unique_ptr<Destination> make_destination(Settings settings, ServiceKind kind);

}  // namespace outferry::aws
