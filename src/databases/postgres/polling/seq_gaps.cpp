#include "databases/postgres/polling/seq_gaps.hpp"

#include <fmt/core.h>

namespace outferry::postgres {
namespace {

constexpr std::int64_t rows_per_page = 100'000;
constexpr std::int64_t max_unsurveyed = 2000;
// A page with more gaps than this text holds is probed whole, which bounds the memory.
constexpr std::size_t max_bytes_per_page = 32 << 10;

}  // namespace

bool SeqGaps::survey_more(sql::Connection& connection, const CursorPosition& position) {
  if (surveyed_ + max_unsurveyed >= position.high) return false;
  const auto page = connection.run({R"(
      SELECT reached, btrim((int8multirange(int8range(?, reached, '(]')) - taken)::text, ?) AS gaps FROM (
        SELECT CASE count(*) WHEN ? THEN max(seq) ELSE ? END AS reached,
               coalesce(range_agg(int8range(seq, seq + 1)) FILTER (WHERE is_done), int8multirange()) AS taken
        FROM (SELECT seq, ? AS is_done FROM {events} WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?) AS page
      ) AS summary)",
                                    surveyed_, "{}", rows_per_page, position.high, position.is_done(),
                                    surveyed_, position.high, rows_per_page});
  const std::int64_t reached = page.rows[0]["reached"].number;
  const std::string_view gaps = page.rows[0]["gaps"].text;
  if (gaps.size() > max_bytes_per_page) {
    gaps_ += fmt::format("({},{}],", surveyed_, reached);
  } else if (!gaps.empty()) {
    (gaps_ += gaps) += ',';
  }
  surveyed_ = reached;
  return true;
}

std::string SeqGaps::ranges() const { return fmt::format("{{{}({},)}}", gaps_, surveyed_); }

}  // namespace outferry::postgres
