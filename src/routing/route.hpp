#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/setting.hpp"

namespace outferry {

class Schemas;

enum class CloudEventsMode : std::uint8_t { off, binary, structured };

// Which events a pipeline sends, and in what form.
struct Route {
  std::vector<std::string> topics;  // shell patterns; empty for all
  std::vector<std::string> types;
  std::string topic_template;  // with {topic} and {type}; empty to keep the topic
  std::vector<std::pair<std::string, std::string>> headers;
  CloudEventsMode cloudevents = CloudEventsMode::off;
  std::string cloudevents_source;          // empty for one made from the outbox's id
  std::shared_ptr<const Schemas> schemas;  // null for none

  static SettingList declared_settings();
  static Route take(Options& options);

  // Fills in the topic template. Returns false if the template needs a value that is empty.
  bool fill_template(std::string& out, std::string_view topic, std::string_view type) const;
};

}  // namespace outferry
