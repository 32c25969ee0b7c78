#include "routing/schemas/schemas.hpp"

#include <algorithm>
#include <map>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "routing/schemas/deadline.hpp"
#include "routing/schemas/document.hpp"
#include "routing/schemas/keywords.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;
using valijson::adapters::NlohmannJsonAdapter;

constexpr std::size_t max_file_bytes = 1 << 20;

// valijson's path is "<root>", "[lines]", "[0]".
std::string json_pointer(const std::vector<std::string>& path) {
  schemas::Json::json_pointer pointer;
  for (const std::string& step : std::span(path).subspan(1))
    pointer.push_back(step.substr(1, step.size() - 2));
  return pointer.empty() ? "the top level" : printable(pointer.to_string(), 300);
}

// Explaining is slower than checking, so only a failure pays for it. valijson collects every error, of which
// the first is enough, so running out of time here changes no verdict.
std::string explain_mismatch(const valijson::Schema& schema, const NlohmannJsonAdapter& value) {
  valijson::ValidationResults results;
  try {
    valijson::Validator().validate(schema, value, &results);
  } catch (const schemas::Overdue&) {
    if (results.numErrors() == 0) throw;
  }
  if (results.numErrors() == 0)
    return "the payload does not match its schema, which forbids it or a property's name";
  return fmt::format("the payload does not match its schema at {}: {}",
                     json_pointer(results.begin()->context), printable(results.begin()->description, 300));
}

// Throws Error or Overdue.
std::string find_mismatch(const valijson::Schema& schema, std::string_view payload, Duration allowed,
                          const std::atomic<bool>& cancelled) {
  const schemas::Deadline deadline(allowed, cancelled);
  const schemas::Document document(payload);
  const NlohmannJsonAdapter value(document.root());
  if (valijson::Validator().validate(schema, value, nullptr)) return {};
  // Errors take memory as fast as they are found, so the search ends soon after the first is likely.
  const Duration used = deadline.used();
  const Duration enough = 20ms + 3 * used;
  const schemas::Deadline explaining(std::min(enough, allowed - used), cancelled);
  try {
    return explain_mismatch(schema, value);
  } catch (const schemas::Overdue&) {
    if (enough > allowed - used) throw;
    return "the payload does not match its schema, and finding where takes too long";
  }
}

void read_schema(const std::string& path, valijson::Schema& schema) {
  const auto text = read_file(path, max_file_bytes);
  try {
    const auto document = schemas::adapt_schema(schemas::Document(text).root());
    valijson::SchemaParser parser;
    schemas::add_keywords(parser);
    parser.populateSchema(NlohmannJsonAdapter(document), schema);
  } catch (const Error& error) {
    throw ConfigError("the schema {} {}", path, error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw ConfigError("the schema {} is not valid under draft 7: {}", path, error.what());
  }
}

class SchemaFiles final : public Schemas {
 public:
  explicit SchemaFiles(Options& files) {
    for (const auto& type : files.remaining()) read_schema(*files.text(type), by_type_[type]);
  }

  bool covers(std::string_view type) const override { return by_type_.contains(type); }

  std::optional<std::string> find_defect(std::string_view type, std::string_view payload, Duration allowed,
                                         const std::atomic<bool>& cancelled) const override {
    try {
      return find_mismatch(by_type_.find(type)->second, payload, allowed, cancelled);
    } catch (const schemas::Overdue&) {
      return std::nullopt;
    } catch (const Error& error) {
      return fmt::format("the payload {}", error.what());
    } catch (const std::runtime_error& error) {
      return fmt::format("the payload cannot be checked against its schema: {}", error.what());
    }
  }

 private:
  std::map<std::string, valijson::Schema, std::less<>> by_type_;
};

}  // namespace

std::shared_ptr<const Schemas> load_schemas(Options& files) { return std::make_shared<SchemaFiles>(files); }

}  // namespace outferry
