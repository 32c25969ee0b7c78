#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/time.hpp"
#include "databases/sql/odd_answer.hpp"

// A server's answer. Asking it for a row, a column or a value that it lacks throws an Error, since a server
// or a proxy can answer anything.
namespace outferry::sql {

// An integer or boolean column fills `number`; any other fills `text`.
struct Cell {
  std::string_view text;
  std::int64_t number = 0;
  bool is_null = true;

  std::string string() const { return std::string(text); }
  std::optional<std::string_view> maybe_text() const { return is_null ? std::nullopt : std::optional(text); }
  std::optional<Timestamp> maybe_time() const { return is_null ? std::nullopt : std::optional(time()); }
  Timestamp time() const {
    if (is_null) refuse_answer("a value missing");
    return Timestamp(Duration(number));
  }
};

class Row {
 public:
  Row() = default;
  explicit Row(std::span<const Cell> cells) : cells_(cells) {}

  const Cell& operator[](std::size_t column) const {
    if (column >= cells_.size()) refuse_answer("a column missing");
    return cells_[column];
  }
  Row subspan(std::size_t first) const {
    if (first > cells_.size()) refuse_answer("a column missing");
    return Row(cells_.subspan(first));
  }
  const Cell& front() const { return (*this)[0]; }

  auto begin() const { return cells_.begin(); }
  auto end() const { return cells_.end(); }
  bool empty() const { return cells_.empty(); }
  std::size_t size() const { return cells_.size(); }
  std::size_t size_bytes() const { return cells_.size_bytes(); }

 private:
  std::span<const Cell> cells_;
};

class Rows : public std::vector<Row> {
 public:
  const Row& operator[](std::size_t index) const {
    if (index >= size()) refuse_answer("a row missing");
    return *(begin() + static_cast<std::ptrdiff_t>(index));
  }
  const Row& front() const { return (*this)[0]; }
  const Row& back() const { return (*this)[size() - 1]; }
};

struct Result {
  Rows rows;
  std::int64_t changed = 0;             // rows that a write matched
  std::shared_ptr<const void> storage;  // of the cells and their text

  const Cell& value() const { return rows[0][0]; }

  static Result of(std::span<const Cell> cells, std::size_t width, std::int64_t changed,
                   std::shared_ptr<const void> storage) {
    Result result{{}, changed, std::move(storage)};
    for (; !cells.empty(); cells = cells.subspan(width)) result.rows.emplace_back(cells.first(width));
    return result;
  }
};

}  // namespace outferry::sql
