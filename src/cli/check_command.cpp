#include <algorithm>
#include <functional>

#include "cli/limits.hpp"
#include "cli/parallel.hpp"
#include "cli/pipeline_set.hpp"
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

  const std::string& text() const { return text_; }

  void print(std::string_view verdict, std::string_view subject, std::string_view text) {
    text_ += fmt::format("  {:4}  {:10}  {}\n", verdict, subject, printable(text, 4000));
  }

 private:
  ExitStatus status_ = done;
  std::string text_;
};

void print_report(Checklist& list, const operations::TableReport& report) {
  list.print("ok", "layout", report.layout);
  list.print("ok", "rows", report.rows);
  for (const auto& line : report.message) {
    const bool is_first = &line == report.message.data();
    list.print(is_first ? "ok" : "", is_first ? "sample" : "", is_first ? line : "  " + line);
  }
  for (const auto& warning : report.warnings) list.print("warn", "sample", warning);
}

std::vector<ConnectionLimit> check_database(Checklist& list, const Pipeline& pipeline,
                                            operations::ShowPayload show_payload) {
  std::optional<operations::TableReport> table;
  std::optional<OutboxConnection> outbox;
  std::vector<ConnectionLimit> limits;
  const auto connect = [&] {
    outbox.emplace(pipeline.database->connect({.timeout = std::chrono::seconds(30)}), pipeline.source);
    limits = outbox->session().connection_limits();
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
  if (table) print_report(list, *table);
  return limits;
}

void check_sink(Checklist& list, const Destination& destination) {
  std::string login;
  list.passes("sink", destination.describe(), [&] {
    auto warnings = destination.check();
    login = destination.describe_login();
    return warnings;
  });
  if (!login.empty()) list.print("ok", "login", login);
}

ExitStatus check(const Invocation& invocation) {
  Invocation rest = invocation;
  const auto show_payload =
      is_set(rest.flags, show_payload_flag) ? operations::ShowPayload::yes : operations::ShowPayload::no;
  const RunSettings settings = RunSettings::read(rest);
  PipelineSet set(settings);
  set.list_tenants();
  Demand demand{
      set.pipelines(), {}, settings.listen.has_value(), settings.total_window_bytes, settings.max_awake};
  const SharedPipelines& pipelines = demand.pipelines;
  demand.connection_limits.resize(pipelines.size());

  std::vector<Checklist> lists(pipelines.size());
  for_each_in_parallel(pipelines.size(), [&](std::size_t index) {
    lists[index].print("ok", "config", "every setting is known and valid");
    demand.connection_limits[index] = check_database(lists[index], *pipelines[index], show_payload);
    check_sink(lists[index], *pipelines[index]->destination);
  });

  Checklist overall;
  for (const auto& problem : set.problems())
    overall.passes("tenants", "", [&]() -> Warnings { throw Error("{}", problem); });
  for (const auto& warning : check_limits(demand)) overall.print("warn", "limits", warning);
  ExitStatus status = overall.status();
  std::size_t failed = 0;
  for (std::size_t index = 0; index < pipelines.size(); ++index) {
    fmt::print("pipeline {}\n{}", pipelines[index]->name, lists[index].text());
    status = std::max(status, lists[index].status());
    failed += lists[index].status() != done ? 1 : 0;
  }
  if (pipelines.size() > 1) fmt::print("all {} pipelines, of which {} failed\n", pipelines.size(), failed);
  fmt::print("{}", overall.text());
  return status;
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .help = "Test the config, database, schema, privileges and sink; publishes nothing",
          .flags = concatenate({RunSettings::declared_settings(), {show_payload_flag}}),
          .run = check};
}

}  // namespace outferry::cli
