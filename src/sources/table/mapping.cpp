#include <algorithm>

#include "sources/table/layout.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

enum class AfterPublish : std::uint8_t { mark, remove };

const Setting table_setting{"table", "NAME", "Serve an outbox table of your own"};
const Setting column_setting{"column", "ROLE=NAME", "What one of its columns is; repeat for more",
                             Setting::Kind::pairs, "columns."};
const Setting header_column_setting{"header_column", "HEADER=NAME", "Send a column as a header",
                                    Setting::Kind::pairs, "header_columns."};
const Setting default_topic_setting{"default_topic", "TOPIC", "The topic, if the table has no column for it"};
const ChoiceSetting after_publish_setting({"after_publish", "mark|delete",
                                           "What happens to its delivered rows"},
                                          AfterPublish::mark);
const Setting unpublished_setting{"unpublished_value", "TEXT", "The status of its rows to send"};
const Setting published_setting{"published_value", "TEXT", "The status that its delivered rows get"};

std::optional<std::string> take_text(Options& options, std::string_view name) {
  auto text = options.text(name);
  if (text && !is_valid_name(*text)) options.refuse(name, "must be UTF-8 text of at most 256 bytes");
  return text;
}

void take_columns(Options& options, Mapping& mapping) {
  Options columns = options.section(column_setting.section);
  for (auto role = Role::id; role <= Role::last_error; role = static_cast<Role>(static_cast<int>(role) + 1)) {
    if (auto name = take_text(columns, name_of(role))) mapping.columns[role] = std::move(*name);
  }
  columns.refuse_unknown();
  Options headers = options.section(header_column_setting.section);
  for (const auto& header : headers.remaining()) {
    if (header.empty() || !is_valid_name(header)) headers.refuse(header, "is not a name for a header");
    mapping.header_columns[header] = take_text(headers, header).value_or("");
  }
}

}  // namespace

SettingList Mapping::declared_settings() {
  return {table_setting,         column_setting,      header_column_setting, default_topic_setting,
          after_publish_setting, unpublished_setting, published_setting};
}

std::optional<Mapping> Mapping::take(Options& options) {
  const auto table = options.text(table_setting);
  if (!table) {
    refuse_any(options, declared_settings(), "describes a table of your own; name it with --table");
    return std::nullopt;
  }
  const auto name = TableName::parse(*table);
  if (!name)
    options.refuse(table_setting, "must be NAME or SCHEMA.NAME, with double quotes around an unusual part");
  Mapping mapping{*name};
  take_columns(options, mapping);
  mapping.default_topic = take_text(options, default_topic_setting);
  if (mapping.default_topic == "") options.refuse(default_topic_setting, "cannot be empty");
  mapping.deletes = after_publish_setting.take(options) == AfterPublish::remove;
  mapping.unpublished_value = take_text(options, unpublished_setting);
  mapping.published_value = take_text(options, published_setting);
  if (mapping.published_value && !mapping.unpublished_value) {
    options.refuse(published_setting, "needs unpublished_value, the status of the rows to send");
  }
  if (mapping.unpublished_value && !mapping.published_value && !mapping.deletes) {
    options.refuse(unpublished_setting, "needs published_value, the status that delivered rows get");
  }
  if (mapping.published_value && mapping.published_value == mapping.unpublished_value) {
    options.refuse(published_setting, "must differ from unpublished_value");
  }
  return mapping;
}

std::map<std::string, std::string> Mapping::settings() const {
  std::map<std::string, std::string> settings{{"table", table.text()}};
  for (const auto& [role, name] : columns) settings["columns." + std::string(name_of(role))] = name;
  for (const auto& [header, name] : header_columns) settings["header_columns." + header] = name;
  if (default_topic) settings["default_topic"] = *default_topic;
  if (unpublished_value) settings["unpublished_value"] = *unpublished_value;
  if (published_value) settings["published_value"] = *published_value;
  if (deletes) settings["after_publish"] = "delete";
  return settings;
}

}  // namespace outferry::table
