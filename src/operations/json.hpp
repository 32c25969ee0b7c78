#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "operations/plan.hpp"
#include "operations/reports.hpp"

// The parts of the operators' JSON that the HTTP API puts together in its own way.
namespace outferry::operations {

using Json = nlohmann::ordered_json;

// Serializes JSON, replacing invalid UTF-8, which a malformed row may hold.
inline std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline Json number_or_null(std::optional<std::int64_t> number) { return number ? Json(*number) : Json(); }

inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json describe(const PipelineReport& pipeline);
Json describe(const Plan& plan);
Json describe(const ParkedEvent& event);  // without its payload and headers

}  // namespace outferry::operations
