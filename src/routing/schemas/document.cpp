#include "routing/schemas/document.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "routing/schemas/deadline.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::schemas {
namespace {

constexpr std::size_t max_depth = 64;
// Roughly the memory of all values with their paths, as when each of them fails.
constexpr std::size_t max_weight = 128 << 20;
constexpr std::size_t value_weight = 256;
constexpr std::size_t level_weight = 32;
constexpr std::size_t small_bytes = 16 << 10;
// valijson follows references by recursion when it reads a schema.
constexpr std::size_t max_reference_depth = 1000;

// Weighs a document before any of it is built.
class SizeLimiter final : public Json::json_sax_t {
 public:
  explicit SizeLimiter(std::string_view text) : text_(text) {}

  bool null() override { return add_value(); }
  bool boolean(bool /*value*/) override { return add_value(); }
  bool number_integer(number_integer_t /*value*/) override { return add_value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return add_value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return add_value(); }
  bool string(string_t& /*value*/) override { return add_value(); }
  bool binary(binary_t& /*value*/) override { return add_value(); }
  bool start_object(std::size_t /*size*/) override { return descend(); }
  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool key(string_t& name) override {
    paths_.back() = paths_[paths_.size() - 2] + level_weight + name.size();
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    const auto line = 1 + std::ranges::count(text_.substr(0, position - 1), '\n');
    throw Error("is not valid JSON in UTF-8, at byte {}, in line {}", position, line);
  }

 private:
  bool add_value() {
    if (++values_ % 256 == 0) Deadline::enforce();
    weight_ += value_weight + paths_.back();
    if (weight_ > max_weight) throw Error("has too many values, or too long names, to check");
    return true;
  }

  bool descend() {
    if (paths_.size() > max_depth) throw Error("is nested over {} levels deep", max_depth);
    add_value();
    paths_.push_back(paths_.back() + level_weight);
    return true;
  }

  bool ascend() {
    paths_.pop_back();
    return true;
  }

  std::string_view text_;
  std::vector<std::size_t> paths_{0};
  std::size_t weight_ = 0;
  std::size_t values_ = 0;
};

// Turns whole floats into integers, and integers from 2^63 up into floats. JSON Schema counts 1.0 as an
// integer; valijson does not, and it reads 2^63 and above as negative.
void normalise_numbers(Json& value) {
  if (value.is_structured()) {
    for (Json& inner : value) normalise_numbers(inner);
  } else if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (std::abs(number) < 0x1p63 && number == std::trunc(number)) value = static_cast<std::int64_t>(number);
  } else if (value.is_number_unsigned() &&
             value.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max()) {
    value = value.get<double>();
  }
}

// Empties a value without allocating. Json's own destructor allocates a list of a value's parts, which ends
// the process if memory has run out.
void empty(Json& value) noexcept {
  if (auto* items = value.get_ptr<Json::array_t*>()) {
    for (Json& item : *items) empty(item);
    items->clear();
  } else if (auto* members = value.get_ptr<Json::object_t*>()) {
    for (auto& member : *members) empty(member.second);
    members->clear();
  }
}

// Calls visit(subschema, whether it applies to the same value as its parent).
template <typename Node, typename Visit>
void for_each_subschema(Node& schema, const Visit& visit) {
  struct Holder {
    bool is_by_name;
    bool is_in_place;
  };
  static const std::map<std::string_view, Holder> holders{{"allOf", {false, true}},
                                                          {"anyOf", {false, true}},
                                                          {"oneOf", {false, true}},
                                                          {"not", {false, true}},
                                                          {"if", {false, true}},
                                                          {"then", {false, true}},
                                                          {"else", {false, true}},
                                                          {"dependencies", {true, true}},
                                                          {"items", {false, false}},
                                                          {"additionalItems", {false, false}},
                                                          {"contains", {false, false}},
                                                          {"additionalProperties", {false, false}},
                                                          {"propertyNames", {false, false}},
                                                          {"properties", {true, false}},
                                                          {"definitions", {true, false}},
                                                          {"patternProperties", {true, false}},
                                                          {"$defs", {true, false}}};
  for (auto member = schema.begin(); member != schema.end(); ++member) {
    const auto found = holders.find(member.key());
    if (found == holders.end()) continue;
    const Holder holder = found->second;
    if (holder.is_by_name || member->is_array()) {
      for (auto& inner : *member) {
        if (inner.is_object()) visit(inner, holder.is_in_place);
      }
    } else if (member->is_object()) {
      visit(*member, holder.is_in_place);
    }
  }
}

class References {
 public:
  explicit References(const Json& root) : root_(root) {
    collect(root);
    for (const Json* schema : schemas_) follow(*schema);
    descend(root, 0);
  }

  bool lead_to(const Json& schema) const { return targets_.contains(&schema); }

 private:
  void collect(const Json& schema) {
    schemas_.insert(&schema);
    for_each_subschema(schema, [&](const Json& inner, bool /*in_place*/) { collect(inner); });
  }

  const Json& target_of(const Json& reference) const {
    const auto text = reference.get<std::string>();
    if (!text.starts_with('#')) {
      throw Error("refers to \"{}\", outside the file; copy that schema into its $defs", printable(text));
    }
    const bool is_pointer = text == "#" || text.starts_with("#/");
    const Json::json_pointer pointer(is_pointer ? text.substr(1) : "");
    if (is_pointer && root_.contains(pointer)) {
      const Json& target = root_[pointer];
      if (target.is_boolean() || schemas_.contains(&target)) return target;
    }
    throw Error("refers to \"{}\", which is not a schema in it; write references as #/$defs/NAME",
                printable(text));
  }

  void follow(const Json& schema) {
    if (!schema.is_object() || followed_.contains(&schema)) return;
    if (!trail_.insert(&schema).second)
      throw Error("has a $ref that leads back to itself for the same value");
    if (trail_.size() > max_depth) throw Error("has a chain of over {} references", max_depth);
    if (schema.contains("$ref")) follow(target_of(schema["$ref"]));
    for_each_subschema(schema, [&](const Json& inner, bool in_place) {
      if (in_place) follow(inner);
    });
    trail_.erase(&schema);
    followed_.insert(&schema);
  }

  void descend(const Json& schema, std::size_t depth) {
    if (!schema.is_object() || !reached_.insert(&schema).second) return;
    if (depth > max_reference_depth)
      throw Error("is over {} levels deep with its references", max_reference_depth);
    if (schema.contains("$ref")) descend(**targets_.insert(&target_of(schema["$ref"])).first, depth + 1);
    for_each_subschema(schema, [&](const Json& inner, bool /*in_place*/) { descend(inner, depth + 1); });
  }

  const Json& root_;
  std::set<const Json*> schemas_, trail_, followed_, reached_, targets_;
};

Json take(Json& schema, const char* name) {
  Json value = std::move(schema[name]);
  schema.erase(name);
  return value;
}

// Rewrites `patternProperties` with `additionalProperties` alone, so that valijson matches no name itself.
void replace_pattern_properties(Json& schema) {
  const Json patterns = take(schema, "patternProperties");
  Json any = Json::array();
  for (const auto& member : patterns.get_ref<const Json::object_t&>()) {
    const Json matches{{keyword::name_pattern, member.first}};
    schema["allOf"].push_back({{"additionalProperties", {{"if", matches}, {"then", member.second}}}});
    any.push_back(matches);
  }
  if (schema.contains("additionalProperties") && !any.empty()) {
    schema["additionalProperties"] = {{"if", {{"anyOf", any}}},
                                      {"else", take(schema, "additionalProperties")}};
  }
}

// A code list with a title for each code is written as alternatives of one `const` each. As an `enum` it
// takes one look-up instead of a comparison with every code.
void replace_code_list(Json& schema, const char* alternatives, const References& references) {
  if (!schema.contains(alternatives) || !schema[alternatives].is_array() || schema.contains("enum")) return;
  std::set<std::string> codes;
  for (const Json& branch : schema[alternatives]) {
    const auto notes = branch.count("title") + branch.count("description") + branch.count("$comment");
    const bool is_code =
        branch.contains("const") && branch["const"].is_string() && branch.size() == notes + 1;
    if (!is_code || references.lead_to(branch) || !codes.insert(branch["const"].get<std::string>()).second)
      return;
  }
  schema.erase(alternatives);
  schema["enum"] = codes;
}

void adapt(Json& schema, const References& references) {
  for (const char* name :
       {"$dynamicRef", "$recursiveRef", "dependentRequired", "dependentSchemas", "maxContains", "minContains",
        "prefixItems", "unevaluatedItems", "unevaluatedProperties"}) {
    if (schema.contains(name))
      throw Error("uses \"{}\", which is newer than draft 7 and would go unchecked", name);
  }
  for (const char* alternatives : {"anyOf", "oneOf"}) replace_code_list(schema, alternatives, references);
  for_each_subschema(schema, [&](Json& inner, bool /*in_place*/) { adapt(inner, references); });
  // Ids are removed, since one would make valijson look for "#/..." in another document.
  schema.erase("id");
  schema.erase("$id");
  for (const auto& [name, ours] : {std::pair("pattern", keyword::pattern),
                                   {"enum", keyword::one_of_values},
                                   {"format", keyword::format},
                                   {"multipleOf", keyword::multiple_of},
                                   {"uniqueItems", keyword::unique_items}}) {
    if (schema.contains(name)) schema[ours] = take(schema, name);
  }
  // The deadline keyword goes into `allOf`, because valijson checks `allOf` first and our own keywords last,
  // and stops at the first that fails.
  schema["allOf"].push_back({{keyword::deadline, true}});
  if (schema.contains("patternProperties")) replace_pattern_properties(schema);
  if (schema.contains("$ref")) {
    const Json reference{{"$ref", take(schema, "$ref")}};
    schema["allOf"].push_back(reference);
  }
}

}  // namespace

// Delegating makes the destructor run if parsing throws.
Document::Document(std::string_view text) : Document() {
  // The parser would take a NUL for the end.
  if (text.find('\0') != std::string_view::npos)
    throw Error("is not valid JSON in UTF-8: it holds a NUL byte");
  SizeLimiter scale(text);
  Json::sax_parse(text, &scale);
  Deadline::enforce();
  if (text.size() <= small_bytes) {
    root_ = Json::parse(text);
  } else {
    // Parsing from a stream is slower to set up, but it builds in place, and so destroys no value when memory
    // runs out.
    std::istringstream(std::string(text)) >> root_;
  }
  normalise_numbers(root_);
}

Document::~Document() { empty(root_); }

Json adapt_schema(const Json& schema) {
  if (schema.is_boolean()) return schema;
  if (!schema.is_object()) throw Error("is not a JSON Schema, which is an object");
  Json adapted = schema;
  adapt(adapted, References(adapted));
  return adapted;
}

}  // namespace outferry::schemas
