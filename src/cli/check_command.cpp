#include <algorithm>
#include <functional>

#include "cli/run_settings.hpp"
#include "operations/check.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

using Warnings = std::vector<std::string>;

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

 private:
  static void print(std::string_view verdict, std::string_view subject, std::string_view text) {
    fmt::print("  {:4}  {:10}  {}\n", verdict, subject, printable(text, 4000));
  }

  ExitStatus status_ = done;
};

void check_database(Checklist& list, const Pipeline& pipeline) {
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
    return warnings;
  };
  if (list.passes("database", pipeline.database->describe(), connect) &&
      list.passes("schema", fmt::format("version {}", pipeline.database->schema().version()), check_schema)) {
    list.passes("privileges", "the outbox can be read and progress recorded", check_privileges);
  }
}

ExitStatus check(const Invocation& invocation) {
  const RunSettings settings = RunSettings::read(invocation);
  Checklist list;
  for (const Pipeline& pipeline : settings.pipelines) {
    fmt::print("pipeline {}\n", pipeline.name);
    list.passes("config", "every setting is known and valid", [] { return Warnings{}; });
    check_database(list, pipeline);
    list.passes("sink", pipeline.destination->describe(), [&] { return pipeline.destination->check(); });
  }
  return list.status();
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .help = "Test the config, database, schema, privileges and sink; publishes nothing",
          .flags = RunSettings::declared_settings(),
          .run = check};
}

}  // namespace outferry::cli
