#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/time.hpp"
#include "sql/odd_answer.hpp"

// A server's answer. Asking it for a row, a column or a value that it lacks throws an Error, since a server
// or a proxy can answer anything.
namespace outferry::sql {

// An integer or boolean column fills `number`; any other fills `text`. A null has zero and empty text.
struct Cell {
  std::string_view text;
  std::int64_t number = 0;
  bool is_null = true;

  bool is_true() const { return number != 0; }
  std::string string() const { return std::string(text); }
  // The cell as a time. It must hold a number of microseconds since 1970.
  Timestamp time() const {
    if (is_null) refuse_answer("a value missing");
    return Timestamp(Duration(number));
  }

  std::optional<std::int64_t> maybe_number() const { return is_null ? std::nullopt : std::optional(number); }
  std::optional<std::string_view> maybe_text() const { return is_null ? std::nullopt : std::optional(text); }
  std::optional<std::string> maybe_string() const { return is_null ? std::nullopt : std::optional(string()); }
  std::optional<Timestamp> maybe_time() const { return is_null ? std::nullopt : std::optional(time()); }
};

using ColumnNames = std::vector<std::string>;

// A view that lasts as long as its Result.
class Row {
 public:
  Row() = default;
  Row(std::span<const Cell> cells, const ColumnNames& names) : cells_(cells), names_(&names) {}

  // The column of this name. Servers name an expression as they like, so give each one a name with AS.
  const Cell& operator[](std::string_view name) const {
    return at(std::ranges::find(*names_, name) - names_->begin());
  }
  // The only column of a statement that selects one.
  const Cell& value() const { return at(0); }

  std::size_t size_bytes() const { return cells_.size_bytes(); }

 private:
  const Cell& at(std::size_t column) const {
    if (column >= cells_.size()) refuse_answer("a column missing");
    return cells_[column];
  }

  std::span<const Cell> cells_;
  const ColumnNames* names_ = nullptr;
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

// What a connection keeps of an answer, for its rows to point into.
struct Cells {
  ColumnNames names;
  std::vector<Cell> cells;           // row after row
  std::shared_ptr<const void> text;  // owns the cells' text
};

struct Result {
  Rows rows;
  std::int64_t changed = 0;  // rows that a write matched
  std::shared_ptr<const void> storage;

  // The first column of the first row, for a statement that selects one value.
  const Cell& value() const { return rows[0].value(); }

  // The first column of every row.
  std::vector<std::string> texts() const {
    std::vector<std::string> values;
    for (const Row row : rows) values.push_back(row.value().string());
    return values;
  }
  std::vector<std::int64_t> numbers() const {
    std::vector<std::int64_t> values;
    for (const Row row : rows) values.push_back(row.value().number);
    return values;
  }

  static Result of(Cells answer, std::int64_t changed) {
    const auto kept = std::make_shared<const Cells>(std::move(answer));
    const std::size_t width = kept->names.size();
    Result result{{}, changed, kept};
    for (std::span rest(kept->cells); !rest.empty(); rest = rest.subspan(width)) {
      result.rows.emplace_back(rest.first(width), kept->names);
    }
    return result;
  }
};

}  // namespace outferry::sql
