#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace outferry::schemas {

using Json = nlohmann::json;

// JSON that is shallow and small enough for valijson, which recurses and copies the path at every value.
class Document {
 public:
  // Throws Error, whose message goes after the document's name.
  explicit Document(std::string_view text);
  ~Document();
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  const Json& root() const { return root_; }

 private:
  Document() = default;

  Json root_;
};

// The keywords that adapt_schema() puts in place of those that valijson checks slowly or wrongly.
namespace keyword {
inline constexpr const char* pattern = "outferry:pattern";
inline constexpr const char* name_pattern = "outferry:namePattern";  // of the member that holds the value
inline constexpr const char* format = "outferry:format";
inline constexpr const char* multiple_of = "outferry:multipleOf";
inline constexpr const char* unique_items = "outferry:uniqueItems";
inline constexpr const char* one_of_values = "outferry:enum";
inline constexpr const char* deadline = "outferry:deadline";  // before the keywords of every schema
}  // namespace keyword

// Throws Error for what would be ignored, fetched or followed without end.
Json adapt_schema(const Json& schema);

}  // namespace outferry::schemas
