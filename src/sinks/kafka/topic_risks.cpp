#include "sinks/kafka/topic_risks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::kafka {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_topics_examined = 500;
constexpr std::size_t max_names_shown = 3;
constexpr std::chrono::milliseconds request_timeout = 2s;
// The least retention that draws no warning. A backlog of this age must not expire on arrival.
constexpr std::chrono::milliseconds min_retention = 24h;

// The names of the topics that each warning applies to.
using Risks = std::map<std::string_view, std::vector<std::string>>;

Event describe_configs(const Producer& producer, const std::vector<const char*>& topics) {
  std::vector<Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>> owners;
  std::vector<rd_kafka_ConfigResource_t*> resources;
  resources.reserve(topics.size());
  for (const auto* topic : topics) {
    resources.push_back(
        owners.emplace_back(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic)).get());
  }
  const Handle<rd_kafka_queue_t, rd_kafka_queue_destroy> answers(rd_kafka_queue_new(producer.client()));
  rd_kafka_DescribeConfigs(producer.client(), resources.data(), resources.size(), nullptr, answers.get());
  return Event(rd_kafka_queue_poll(answers.get(), request_timeout.count()));
}

// The value of a topic's setting. Empty if the user may not read the settings.
std::string_view setting(const rd_kafka_ConfigResource_t* topic, std::string_view name) {
  std::size_t count = 0;
  const auto** entries = rd_kafka_ConfigResource_configs(topic, &count);
  for (const auto* entry : std::span(entries, count)) {
    const auto* value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr && name == rd_kafka_ConfigEntry_name(entry)) return value;
  }
  return "";
}

void judge_settings(const rd_kafka_ConfigResource_t* topic, bool has_replicas, const Settings& settings,
                    Risks& risks) {
  const auto add = [&](std::string_view risk) {
    risks[risk].emplace_back(rd_kafka_ConfigResource_name(topic));
  };
  if (has_replicas && setting(topic, "min.insync.replicas") == "1") {
    add("a record can be acknowledged with one copy; set min.insync.replicas=2");
  }
  if (setting(topic, "unclean.leader.election.enable") == "true") {
    add("a replica that lacks delivered events can become the leader; set "
        "unclean.leader.election.enable=false");
  }
  const auto retention = parse_integer(setting(topic, "retention.ms")).value_or(-1);
  if (!settings.stamps_send_time && retention >= 0 && retention < min_retention.count() &&
      setting(topic, "message.timestamp.type") == "CreateTime" &&
      contains_any(setting(topic, "cleanup.policy"), {"delete"})) {
    add("retention.ms is under a day and counts from an event's creation, so a backlog can be deleted as it "
        "arrives; set timestamp=sent on the sink");
  }
}

std::string name_some(std::vector<std::string> topics) {
  std::ranges::sort(topics);
  std::string names = topics.size() == 1 ? "topic " : "topics ";
  for (std::size_t i = 0; i < std::min(topics.size(), max_names_shown); ++i) {
    names += (i == 0 ? "" : ", ") + printable(topics[i]);
  }
  if (topics.size() > max_names_shown) names += fmt::format(" and {} more", topics.size() - max_names_shown);
  return names;
}

}  // namespace

std::vector<std::string> find_topic_risks(const Producer& producer, const Settings& settings) {
  const auto cluster = producer.read_metadata(true, request_timeout);
  if (!cluster) return {};
  Risks risks;
  std::vector<const char*> names;
  std::map<std::string_view, bool> has_replicas;
  for (const auto& topic : std::span(cluster->topics, cluster->topic_cnt)) {
    // Topics that start with an underscore are skipped: by convention they belong to Kafka or its tools.
    if (topic.topic[0] == '_' || names.size() == max_topics_examined) continue;
    names.push_back(topic.topic);
    has_replicas[topic.topic] =
        std::ranges::all_of(std::span(topic.partitions, topic.partition_cnt),
                            [](const auto& partition) { return partition.replica_cnt > 1; });
    if (!has_replicas[topic.topic] && cluster->broker_cnt > 1) {
      risks["a delivered event has one copy; use a replication factor of 3"].emplace_back(topic.topic);
    }
  }
  if (const auto answer = names.empty() ? nullptr : describe_configs(producer, names)) {
    std::size_t count = 0;
    const auto** topics = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(answer.get()), &count);
    for (const auto* topic : std::span(topics, count)) {
      judge_settings(topic, has_replicas[rd_kafka_ConfigResource_name(topic)], settings, risks);
    }
  }
  std::vector<std::string> warnings;
  for (auto& [risk, topics] : risks) {
    warnings.push_back(fmt::format("in Kafka {}, {}", name_some(std::move(topics)), risk));
  }
  return warnings;
}

}  // namespace outferry::kafka
