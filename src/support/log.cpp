#include "support/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "support/text.hpp"

namespace outferry::log {
namespace {

constexpr std::size_t max_line_bytes = 4000;
constexpr const char* text_pattern = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
constexpr const char* json_pattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})";

Format current_format = Format::text;

spdlog::logger& logger() {
  // Never destroyed: a library's thread may still log while the program exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("outferry", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern(text_pattern, spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

std::string compose(const std::string& text, std::string_view pipeline) {
  if (current_format == Format::text) {
    return pipeline.empty() ? text : fmt::format("pipeline {}: {}", pipeline, text);
  }
  std::string fields;
  if (!pipeline.empty()) {
    append_json_string(fields += R"("pipeline":)", pipeline);
    fields += ',';
  }
  append_json_string(fields += R"("message":)", text);
  return fields;
}

}  // namespace

void set_level(Level level) { logger().set_level(to_spdlog(level)); }

void set_format(Format format) {
  current_format = format;
  logger().set_pattern(format == Format::json ? json_pattern : text_pattern, spdlog::pattern_time_type::utc);
}

void write(Level level, std::string_view text, std::string_view pipeline) {
  if (!logger().should_log(to_spdlog(level))) return;
  logger().log(to_spdlog(level), compose(printable(text, max_line_bytes), pipeline));
}

void fatal(std::string_view text) {
  if (current_format == Format::json) {
    write(Level::error, text);
  } else {
    fmt::print(stderr, "outferry: {}\n", printable(text, max_line_bytes));
  }
}

}  // namespace outferry::log
