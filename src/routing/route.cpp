#include "routing/route.hpp"

#include "routing/schemas/schemas.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

const Setting topics_setting{"topics", "PATTERN,...", "Send only these topics", Setting::Kind::patterns};
const Setting types_setting{"types", "PATTERN,...", "Send only these event types", Setting::Kind::patterns};
const Setting template_setting{"topic_template", "TEXT", "The topic to send to, such as prod.{topic}"};
const Setting header_setting{"header", "NAME=VALUE", "A header for every event; repeat for more",
                             Setting::Kind::pairs, "headers."};
const Setting topic_map_setting{"map_topic", "OLD=NEW", "Send a topic under another name; repeat for more",
                                Setting::Kind::pairs, "topic_map."};
const Setting drop_setting{"drop_headers", "PATTERN,...", "Leave out these of an event's headers",
                           Setting::Kind::patterns};
const Setting rename_setting{"rename_header", "OLD=NEW", "Send a header under another name; repeat for more",
                             Setting::Kind::pairs, "rename_headers."};
const Setting schema_setting{"schema", "TYPE=FILE", "A JSON Schema for one event type; repeat for more",
                             Setting::Kind::pairs, "schemas."};
const ChoiceSetting cloudevents_setting({"cloudevents", "off|binary|structured", "Send CloudEvents 1.0"},
                                        CloudEventsMode::off);
const Setting cloudevents_source_setting{"cloudevents_source", "URI", "Their source attribute"};

bool is_valid_template(std::string_view text) {
  for (auto brace = text.find_first_of("{}"); brace != std::string_view::npos;
       brace = text.find_first_of("{}")) {
    text.remove_prefix(brace);
    if (!text.starts_with("{topic}") && !text.starts_with("{type}")) return false;
    text.remove_prefix(text.find('}') + 1);
  }
  return true;
}

// Patterns are split at commas and trimmed. A stray comma or space would make a pattern match nothing, and
// its events would be skipped for good.
std::vector<std::string> take_patterns(Options& options, std::string_view name) {
  std::vector<std::string> patterns;
  for (const auto& entry : options.list(name)) {
    for (const auto pattern : split(entry, ',')) {
      if (!trim(pattern).empty()) patterns.emplace_back(trim(pattern));
    }
  }
  return patterns;
}

std::map<std::string, std::string, std::less<>> take_new_names(Options& options, const Setting& setting) {
  std::map<std::string, std::string, std::less<>> new_names;
  Options section = options.section(setting.section);
  for (const auto& old : section.remaining()) {
    const auto& name = new_names[old] = section.text(old).value_or("");
    if (name.empty() || !is_utf8(name)) section.refuse(old, "needs a new name, in UTF-8");
  }
  return new_names;
}

}  // namespace

SettingList Route::declared_settings() {
  return {topics_setting, types_setting,  topic_map_setting, template_setting,    header_setting,
          drop_setting,   rename_setting, schema_setting,    cloudevents_setting, cloudevents_source_setting};
}

Route Route::take(Options& options) {
  Route route{take_patterns(options, topics_setting), take_patterns(options, types_setting),
              options.text(template_setting).value_or("")};
  if (!is_valid_template(route.topic_template) || !is_utf8(route.topic_template)) {
    options.refuse(template_setting, "may use only {topic} and {type}, as in prod.{topic}");
  }
  Options headers = options.section(header_setting.section);
  for (const auto& name : headers.remaining()) {
    route.headers.emplace_back(name, *headers.text(name));
    if (!is_utf8(name) || !is_utf8(route.headers.back().second)) headers.refuse(name, "must be UTF-8");
  }
  route.topic_map = take_new_names(options, topic_map_setting);
  for (const auto& pattern : take_patterns(options, drop_setting))
    route.dropped_headers.push_back(lowercase(pattern));
  for (const auto& [old, name] : take_new_names(options, rename_setting))
    route.renamed_headers[lowercase(old)] = name;
  route.cloudevents = cloudevents_setting.take(options);
  route.cloudevents_source = options.text(cloudevents_source_setting).value_or("");
  if (printable_ascii(route.cloudevents_source, 1000) != route.cloudevents_source) {
    options.refuse(cloudevents_source_setting, "must be a URI reference, such as /shop/orders");
  }
  if (Options files = options.section(schema_setting.section); !files.remaining().empty())
    route.schemas = load_schemas(files);
  return route;
}

bool Route::fill_template(std::string& out, std::string_view topic, std::string_view type) const {
  out.clear();
  std::string_view text = topic_template;
  for (auto brace = text.find('{'); brace != std::string_view::npos; brace = text.find('{')) {
    const auto value = text.substr(brace).starts_with("{topic}") ? topic : type;
    if (value.empty()) return false;
    out.append(text.substr(0, brace)).append(value);
    text.remove_prefix(text.find('}') + 1);
  }
  out += text;
  return true;
}

}  // namespace outferry
