#pragma once

#include <cstddef>

// A server or a proxy can answer anything. What makes no sense is an Error, which ends only the term.
namespace outferry::sql {

struct Result;

// Throws the Error for an answer with this defect.
[[noreturn]] void refuse_answer(const char* defect);

// For a caller whose safety rests on an ORDER BY: throws Error unless the column's numbers never fall.
void require_ascending(const Result& result, std::size_t column);

}  // namespace outferry::sql
