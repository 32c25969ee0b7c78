#include "operations/table_preview.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "routing/router.hpp"
#include "sources/table_facts.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::operations {
namespace {

std::string describe_rows(const TablePreview& preview) {
  if (!preview.waiting) return "no column says which rows have been sent, so none are counted";
  const auto count = [](const Backlog& rows) {
    return fmt::format("{}{}", rows.is_estimate ? "at least " : "", rows.events);
  };
  auto text = count(*preview.waiting) + " waiting";
  if (preview.not_due) text += fmt::format(", and {} not yet due", count(*preview.not_due));
  return text;
}

// A header of the config's may hold a secret, and so may one that is named like a credential.
bool may_be_secret(const Header& header, const Route& route) {
  return std::ranges::count(route.headers, header.name,
                            [](const auto& fixed) { return std::string_view(fixed.first); }) > 0 ||
         contains_any(lowercase(header.name),
                      {"auth", "token", "secret", "password", "cookie", "api-key", "api_key", "apikey"});
}

std::vector<std::string> lines_of(const Message& message, const Route& route, ShowPayload show_payload) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) lines.push_back(fmt::format("{}: {}", name, value));
  };
  add("id", message.id);
  add("topic", message.topic);
  add("key", message.key ? fmt::format("\"{}\"", *message.key) : "none, so it is in no order");
  add("type", message.type);
  add("content type", message.content_type);
  if (message.created_at) add("created at", rfc3339(*message.created_at));
  for (const Header& header : message.headers)
    lines.push_back(
        fmt::format("header {}: {}", header.name, may_be_secret(header, route) ? "***" : header.value));
  lines.push_back(
      !message.payload ? "payload: null, a tombstone"
      : show_payload == ShowPayload::yes
          ? fmt::format("payload: {}", *message.payload)
          : fmt::format("payload: {} bytes, which --show-payload prints", message.payload->size()));
  return lines;
}

std::optional<std::string> find_defect(const Event& event, const Destination& destination) {
  if (!event.defect.empty()) return std::string(event.defect);
  const auto defect = destination.find_topic_defect(event.message.topic);
  return defect ? std::optional(*defect + "; give the topic another name with --map-topic OLD=NEW")
                : std::nullopt;
}

}  // namespace

std::optional<TableReport> report_on_table(const Pipeline& pipeline, Source& source,
                                           ShowPayload show_payload) {
  const SourceFeatures features = source.features();
  if (features.table == nullptr) return std::nullopt;
  TablePreview preview = features.table->preview(pipeline.name, pipeline.max_event_bytes);
  TableReport report{
      fmt::format("table {}{}: {}", features.table->table_name(),
                  preview.layout.empty() ? "" : fmt::format(" is {}'s", preview.layout), preview.columns),
      describe_rows(preview)};
  Router(pipeline.route, pipeline.destination->traits(), "", pipeline.max_event_bytes, {},
         features.envelope_style)
      .route(preview.sample);
  for (const Event& event : preview.sample.events) {
    if (event.skipped) continue;
    if (const auto defect = find_defect(event, *pipeline.destination))
      report.warnings.push_back(
          fmt::format("the row with id \"{}\" would be dead: {}", printable(event.record.id), *defect));
    if (!event.defect.empty()) continue;
    report.message = lines_of(event.message, pipeline.route, show_payload);
    report.message.insert(report.message.begin(), preview.is_sample_waiting
                                                      ? "the next row would be sent as:"
                                                      : "a row of the table, as it would be sent:");
  }
  return report;
}

}  // namespace outferry::operations
