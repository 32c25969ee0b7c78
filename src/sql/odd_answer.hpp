#pragma once

#include <string_view>

// A server or a proxy can answer anything. An answer that makes no sense is an Error, never a crash.
namespace outferry::sql {

struct Result;

// Throws the Error for an answer with this defect.
[[noreturn]] void refuse_answer(const char* defect);

// For a caller whose safety rests on an ORDER BY: throws Error unless the column's numbers never fall.
void require_ascending(const Result& result, std::string_view column);

}  // namespace outferry::sql
