#include "cli/config_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "cli/substitution.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

constexpr std::size_t max_file_bytes = 1 << 20;
// Lines are limited, because the parser recurses once per part of a dotted key.
constexpr std::size_t max_line_bytes = 8 << 10;
constexpr std::size_t max_pipelines = 1000;
// The expanded settings are limited, because tables repeat their names, and references their values, so a
// small file can stand for much more.
constexpr std::size_t max_expanded_bytes = 16 << 20;
// Levels of arrays and inline tables multiply the depth that one line's dotted key can reach.
constexpr std::ptrdiff_t max_dots_before_nesting = 8000;

// Max-Attempts is max_attempts. Names inside a table, such as headers, are kept as typed.
std::string setting_name(std::string_view key) {
  auto name = lowercase(key);
  std::ranges::replace(name, '-', '_');
  return name;
}

// Turns TOML nodes into flat settings, each with its file and line.
class Flattener {
 public:
  explicit Flattener(const std::string& path)
      : path_(path), folder_(std::filesystem::path(path).parent_path()) {}

  std::string origin(const toml::node& node) const {
    return fmt::format("{}:{}", path_, node.source().begin.line);
  }

  void add(Options& options, const std::string& name, const toml::node& node) {
    count(name, node);
    if (const auto* table = node.as_table()) {
      for (const auto& [key, inner] : *table) add(options, fmt::format("{}.{}", name, key.str()), inner);
      return;
    }
    if (options.has(name)) throw ConfigError("{}: \"{}\" is set twice", origin(node), printable(name));
    FileSetting setting{.name = name, .origin = origin(node), .is_list = node.is_array(), .folder = folder_};
    has_file_ = has_stream_ = false;
    if (const auto* array = node.as_array()) {
      for (const auto& element : *array) add_value(setting, element);
      options.set_list(name, setting.values, setting.origin);
    } else {
      add_value(setting, node);
      options.set(name, setting.values.front(), setting.origin);
    }
    if (has_file_ && !has_stream_) file_settings_.push_back(std::move(setting));
  }

  // Adds an entry of [databases], which a pipeline takes as its `db`.
  void add_database(Options& databases, const std::string& label, const toml::node& url) {
    const std::size_t before = file_settings_.size();
    add(databases, label, url);
    for (FileSetting& setting : std::span(file_settings_).subspan(before)) setting.name = "db";
  }

  // The settings so far whose files can be read again.
  const FileSettings& file_settings() const { return file_settings_; }

 private:
  void count(const std::string& text, const toml::node& node) {
    expanded_bytes_ += text.size();
    if (expanded_bytes_ > max_expanded_bytes) {
      throw ConfigError("{}: the settings' names and values come to over {} bytes", origin(node),
                        max_expanded_bytes);
    }
  }

  void add_value(FileSetting& setting, const toml::node& node) {
    const auto* text = node.as_string();
    const auto& typed =
        setting.typed.emplace_back(text != nullptr ? text->get() : scalar(setting.name, node));
    auto value = substitute(typed, folder_, origin(node));
    if (text != nullptr) count(value.text, node);
    has_file_ |= value.has_file;
    has_stream_ |= value.has_stream;
    setting.values.push_back(std::move(value.text));
  }

  std::string scalar(const std::string& name, const toml::node& node) const {
    if (const auto* number = node.as_integer()) return std::to_string(number->get());
    if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    throw ConfigError(
        "{}: \"{}\" is not a setting that takes this kind of value; pipelines go in [[pipeline]]",
        origin(node), printable(name));
  }

  const std::string& path_;
  std::filesystem::path folder_;
  std::size_t expanded_bytes_ = 0;
  bool has_file_ = false;  // in the setting that is being added
  bool has_stream_ = false;
  FileSettings file_settings_;
};

toml::table parse(const std::string& path) {
  const auto text = read_file(path, max_file_bytes);
  if (text.find('\0') != std::string::npos) throw ConfigError("{} is not UTF-8 text; save it as UTF-8", path);
  std::size_t number = 0;
  std::ptrdiff_t dots = 0;
  for (const auto line : split(text, '\n')) {
    ++number;
    if (line.size() > max_line_bytes) {
      throw ConfigError("{}:{}: the line is over {} bytes; use ${{file:PATH}}", path, number, max_line_bytes);
    }
    // Only an array lets an inline table go on past its line.
    if (const auto array = line.rfind('['); array != std::string_view::npos && line.find('=') < array) {
      dots += std::ranges::count(line.substr(0, array), '.');
    }
    if (dots > max_dots_before_nesting)
      throw ConfigError("{}:{}: tables are nested too deeply", path, number);
  }
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    // The error is cut before the text that the parser saw, which may be part of a secret.
    const auto cause = error.description();
    throw ConfigError("{}:{}:{}: not valid TOML: {}", path, error.source().begin.line,
                      error.source().begin.column, cause.substr(0, cause.find(", saw '")));
  }
}

Options read_pipeline(Flattener& flattener, const toml::node& node) {
  if (!node.is_table())
    throw ConfigError("{}: write each pipeline under [[pipeline]]", flattener.origin(node));
  Options options;
  for (const auto& [key, value] : *node.as_table()) {
    const auto name = setting_name(key.str());
    flattener.add(options, name == "name" ? "pipeline" : name, value);
  }
  options.set_default_origin(flattener.origin(node));
  return options;
}

}  // namespace

ConfigFile read_config_file(const std::string& path) {
  Flattener flattener(path);
  const toml::table root = parse(path);
  ConfigFile file;
  for (const auto& [key, node] : root) {
    const auto name = setting_name(key.str());
    if (name == "pipeline" && node.is_array()) {
      for (const auto& pipeline : *node.as_array())
        file.pipelines.push_back(read_pipeline(flattener, pipeline));
    } else if (name == "pipeline" && node.is_table()) {
      file.pipelines.push_back(read_pipeline(flattener, node));
    } else if (name == "databases" && node.is_table()) {
      for (const auto& [label, url] : *node.as_table())
        flattener.add_database(file.databases, std::string(label.str()), url);
    } else {
      flattener.add(file.top_level, name, node);
    }
  }
  file.file_settings = flattener.file_settings();
  if (file.pipelines.size() > max_pipelines)
    throw ConfigError("{} has over {} pipelines", path, max_pipelines);
  if (file.pipelines.empty()) {
    file.pipelines.push_back({});
    if (file.top_level.has("pipeline"))
      file.pipelines[0].set("pipeline", *file.top_level.text("pipeline"), path);
    file.pipelines[0].set_default_origin(path);
  }
  return file;
}

void ConfigFile::resolve_database(Options& pipeline) const {
  Options urls = databases;
  const auto names = urls.remaining();
  const auto chosen = Options(pipeline).text("db").value_or(names.size() == 1 ? names[0] : "");
  if (names.empty() || chosen.find(':') != std::string::npos) return;
  if (!urls.has(chosen)) {
    // A connection string may have no scheme.
    if (chosen.find_first_of("=@(") != std::string::npos) return;
    pipeline.refuse("db", fmt::format("must be a URL or one of [databases]: {}", fmt::join(names, ", ")));
  }
  pipeline.set("db", *urls.text(chosen), urls.origin(chosen));
}

}  // namespace outferry::cli
