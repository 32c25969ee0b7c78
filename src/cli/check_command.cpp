#include <algorithm>
#include <functional>

#include "cli/descriptor_limit.hpp"
#include "cli/run_settings.hpp"
#include "operations/check.hpp"
#include "operations/scheduled.hpp"
#include "operations/table_preview.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

using Warnings = std::vector<std::string>;

const Setting show_payload_flag{"show_payload", "", "With --table, print the sampled row's payload too",
                                Setting::Kind::argument};

class Checklist {
 public:
  bool passes(std::string_view subject, std::string_view detail, const std::function<Warnings()>& check) {
    try {
      const auto warnings = check();
      print("ok", subject, detail);
      for (const auto& warning : warnings) print("warn", subject, warning);
      return true;
    } catch (const Error& error) {
      print("FAIL", subject, error.what());
      status_ =
          std::max(status_, dynamic_cast<const ConfigError*>(&error) != nullptr ? wrong_usage : failure);
      return false;
    }
  }

  ExitStatus status() const { return status_; }

  static void print(std::string_view verdict, std::string_view subject, std::string_view text) {
    fmt::print("  {:4}  {:10}  {}\n", verdict, subject, printable(text, 4000));
  }

 private:
  ExitStatus status_ = done;
};

void print_report(const operations::TableReport& report) {
  Checklist::print("ok", "layout", report.layout);
  Checklist::print("ok", "rows", report.rows);
  for (const auto& line : report.message) {
    const bool is_first = &line == report.message.data();
    Checklist::print(is_first ? "ok" : "", is_first ? "sample" : "", is_first ? line : "  " + line);
  }
  for (const auto& warning : report.warnings) Checklist::print("warn", "sample", warning);
}

void check_database(Checklist& list, const Pipeline& pipeline, operations::ShowPayload show_payload) {
  std::optional<operations::TableReport> table;
  std::optional<OutboxConnection> outbox;
  const auto connect = [&] {
    outbox.emplace(pipeline.database->connect({.timeout = std::chrono::seconds(30)}), pipeline.source);
    return Warnings{};
  };
  const auto check_schema = [&] {
    outbox->session().require_current_schema();
    return Warnings{};
  };
  const auto check_privileges = [&] {
    Warnings warnings = operations::check_outbox(pipeline, *outbox);
    for (auto& warning : operations::check_stored_sink(pipeline, outbox->store().sinks()))
      warnings.push_back(std::move(warning));
    if (auto warning = operations::check_schedule(outbox->source())) warnings.push_back(std::move(*warning));
    table = operations::report_on_table(pipeline, outbox->source(), show_payload);
    return warnings;
  };
  if (list.passes("database", pipeline.database->describe(), connect) &&
      list.passes("schema", fmt::format("version {}", pipeline.database->schema().version()), check_schema)) {
    list.passes("privileges", "the outbox can be read and progress recorded", check_privileges);
  }
  if (table) print_report(*table);
}

void check_sink(Checklist& list, const Destination& destination) {
  std::string login;
  list.passes("sink", destination.describe(), [&] {
    auto warnings = destination.check();
    login = destination.describe_login();
    return warnings;
  });
  if (!login.empty()) Checklist::print("ok", "login", login);
}

ExitStatus check(const Invocation& invocation) {
  Invocation rest = invocation;
  const auto show_payload =
      is_set(rest.flags, show_payload_flag) ? operations::ShowPayload::yes : operations::ShowPayload::no;
  const RunSettings settings = RunSettings::read(rest);
  Checklist list;
  for (const Pipeline& pipeline : settings.pipelines) {
    fmt::print("pipeline {}\n", pipeline.name);
    list.passes("config", "every setting is known and valid", [] { return Warnings{}; });
    check_database(list, pipeline, show_payload);
    check_sink(list, *pipeline.destination);
  }
  for (const auto& warning : check_descriptor_limit(settings.pipelines.size()))
    Checklist::print("warn", "limits", warning);
  return list.status();
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .help = "Test the config, database, schema, privileges and sink; publishes nothing",
          .flags = concatenate({RunSettings::declared_settings(), {show_payload_flag}}),
          .run = check};
}

}  // namespace outferry::cli
