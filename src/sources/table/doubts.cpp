#include "sources/table/doubts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::table {
namespace {

using namespace std::chrono;
using SampledRow = RowSample::Row;

// No zone is nearer to another than this, and clocks seldom differ as much.
constexpr auto clock_tolerance = 10min;
constexpr Timestamp earliest_likely_creation = sys_days(2000y / 1 / 1);
constexpr auto longest_likely_delay = years(20);
constexpr std::size_t max_quoted_values = 5;

std::string quoted_list(const std::set<std::string>& values) {
  std::vector<std::string> shown;
  for (const auto& value : values) {
    if (shown.size() < max_quoted_values) shown.push_back('"' + printable(value, 120) + '"');
  }
  return fmt::format("{}{}", fmt::join(shown, ", "), shown.size() < values.size() ? " and more" : "");
}

class DoubtFinder {
 public:
  DoubtFinder(const Description& table, const Layout& layout, const RowSample& sample, bool has_delivered)
      : name_(table.name.text()), layout_(layout), sample_(sample), has_delivered_(has_delivered) {}

  Doubts find() && {
    found_.warnings = layout_.warnings;
    if (const Column* marker = layout_.marker()) {
      doubt_mark_set_on_insert(*marker);
      if (!layout_.unpublished_values.empty()) doubt_statuses(*marker);
      if (layout_.unpublished_values.empty() && layout_.find(Role::published) != nullptr) doubt_flag(*marker);
    }
    doubt_filters();
    doubt_zone();
    doubt_times();
    doubt_order();
    doubt_payloads();
    return std::move(found_);
  }

 private:
  bool any_row(auto holds) const { return std::ranges::any_of(sample_.rows, holds); }

  std::set<std::string> values_of(std::optional<std::string> SampledRow::*member, auto is_wanted) const {
    std::set<std::string> values;
    for (const SampledRow& row : sample_.rows) {
      if (row.*member && row.is_selected && is_wanted(row)) values.insert(*(row.*member));
    }
    return values;
  }

  void warn(const Column& column, std::string_view text) {
    found_.warnings.push_back(fmt::format("column \"{}\" of table {} {}", column.name, name_, text));
  }
  void doubt_marks(const Column& column, std::string_view text) {
    warn(column, text);
    found_.about_marks = found_.warnings.back();
  }

  void doubt_mark_set_on_insert(const Column& marker) {
    const bool is_time_mark = layout_.find(Role::published) == nullptr;
    const auto preset = lowercase(marker.default_value.value_or(""));
    const bool is_preset = is_time_mark ? marker.default_value.has_value()
                           : layout_.unpublished_values.empty()
                               ? preset == "true" || preset == "1" || preset == "b'1'"
                               : marker.default_value && marker.default_value == layout_.published_value;
    if (is_preset) {
      return doubt_marks(
          marker, fmt::format("defaults to {}, so a new row counts as published and is never sent; drop the "
                              "default, or name the real mark with --column published_at= or published=",
                              printable(*marker.default_value)));
    }
    // Two clock readings agree to a fraction of a second only if one statement stored both.
    const auto was_set_with_row = [](const SampledRow& row) {
      return row.created_at && row.created_at == row.published_at &&
             row.created_at != floor<seconds>(*row.created_at);
    };
    if (is_time_mark && !sample_.rows.empty() && std::ranges::all_of(sample_.rows, was_set_with_row)) {
      doubt_marks(
          marker,
          "equals the time of creation in every sampled row, so it seems to be set on insert, and no row is "
          "sent; name the real mark with --column published_at= or published=");
    }
  }

  void doubt_statuses(const Column& status) {
    auto others = values_of(&SampledRow::mark,
                            [](const SampledRow& row) { return !row.is_unpublished && !row.is_published; });
    const auto is_waiting_value = [&](const std::string& value) {
      return std::ranges::count(layout_.unpublished_values, value) > 0;
    };
    const auto is_misspelt = [&](const std::string& value) {
      return !is_waiting_value(value) &&
             std::ranges::any_of(layout_.unpublished_values, [&](const std::string& ours) {
               return lowercase(trim(ours)) == lowercase(trim(value));
             });
    };
    const bool has_match = any_row([](const SampledRow& row) { return row.is_unpublished; }) ||
                           (status.default_value && is_waiting_value(*status.default_value));
    if (has_match && std::ranges::none_of(others, is_misspelt)) return;
    if (!has_match && status.default_value && status.default_value != layout_.published_value)
      others.insert(*status.default_value);
    std::erase_if(others, is_waiting_value);
    if (others.empty()) return;
    warn(status,
         fmt::format("has {} in its rows or as its default, but only {} is sent; correct unpublished_value "
                     "if such rows wait",
                     quoted_list(others),
                     quoted_list({layout_.unpublished_values.begin(), layout_.unpublished_values.end()})));
  }

  // An integer with no stated values is taken as 0 for waiting and 1 for published.
  void doubt_flag(const Column& flag) {
    constexpr std::string_view fix =
        "say what its values mean with --unpublished-value and --published-value";
    auto others = values_of(&SampledRow::mark,
                            [](const SampledRow& row) { return !row.is_unpublished && !row.is_published; });
    if (parse_integer(flag.default_value.value_or("")).value_or(0) / 2 != 0)
      others.insert(*flag.default_value);
    std::erase_if(others, [](const std::string& value) {
      return value == "0" || value == "1" || value == "true" || value == "false";
    });
    if (!others.empty()) {
      doubt_marks(flag, fmt::format("has {}, so it is no flag of 0 for waiting and 1 for published; {}",
                                    quoted_list(others), fix));
      found_.forbids_start = !has_delivered_;
    } else if (flag.kind == Kind::integer && is_named_as_status(flag) && !has_delivered_) {
      doubt_marks(flag, fmt::format("is taken as 0 for waiting and 1 for published; {}", fix));
    }
  }

  void doubt_filters() {
    if (!sample_.rows.empty() && !any_row([](const SampledRow& row) { return row.is_selected; })) {
      found_.warnings.push_back(
          fmt::format("none of {} sampled rows of table {} passes `where` and `where_not`; correct their "
                      "values if some should",
                      sample_.rows.size(), name_));
    }
    const auto senders = values_of(&SampledRow::shared_by, [](const SampledRow& /*row*/) { return true; });
    if (senders.size() > 1) {
      warn(*layout_.shared_by,
           fmt::format("has {}, and the rows of all are sent; if some are for the application's own "
                       "workers, name yours with --where {}=VALUE",
                       quoted_list(senders), layout_.shared_by->name));
    }
  }

  // A column that the database fills is in the database's zone.
  void doubt_zone() {
    if (!layout_.times.zone.empty() || sample_.own_zone.empty()) return;
    for (const Role role : {Role::due_at, Role::created_at}) {
      const Column* column = layout_.find(role);
      if (column == nullptr || column->kind != Kind::local_time ||
          (role == Role::created_at && column->default_value))
        continue;
      return warn(*column,
                  fmt::format("has no zone, and is read in the database's, {}; give --time-zone UTC or "
                              "the zone in which the application writes",
                              sample_.own_zone));
    }
  }

  void doubt_times() {
    const auto doubt = [&](Role role, const std::string& what) {
      const Column* column = layout_.find(role);
      if (column == nullptr) return;
      warn(*column, fmt::format("has {}; {}", what,
                                column->kind == Kind::integer ? "state its unit with --time-unit"
                                : column->kind == Kind::local_time || column->kind == Kind::text
                                    ? "state the zone of its times with --time-zone"
                                    : "look at the zone and the clock of the application"));
    };
    const auto first_row = [&](auto holds) {
      const auto row = std::ranges::find_if(sample_.rows, holds);
      return row == sample_.rows.end() ? nullptr : &*row;
    };
    if (const auto* future = first_row(
            [&](const SampledRow& row) { return row.created_at > sample_.now + clock_tolerance; })) {
      doubt(Role::created_at, fmt::format("a time {} in the future, which Kafka may refuse",
                                          format_duration(*future->created_at - sample_.now)));
    } else if (const auto* past = first_row([](const SampledRow& row) {
                 return row.created_at && *row.created_at < earliest_likely_creation;
               })) {
      doubt(Role::created_at, "a time as far back as " + rfc3339(*past->created_at));
    } else if (any_row([](const SampledRow& row) { return row.has_created_at && !row.created_at; })) {
      warn(layout_.columns.at(Role::created_at),
           "has values that are no times, and such a row gets the time at which it is read");
    }
    if (const auto* late = first_row([&](const SampledRow& row) {
          return row.is_unpublished && row.due_at > sample_.now + longest_likely_delay;
        })) {
      doubt(Role::due_at, "a row that is not due until " + rfc3339(*late->due_at));
    }
  }

  // Hibernate's @Lob stores a large object's number even in a column of text. Such numbers start at 16384.
  void doubt_payloads() {
    const auto payloads = values_of(&SampledRow::payload, [](const SampledRow& /*row*/) { return true; });
    const auto is_object_number = [](const std::string& text) { return parse_integer(text) >= 16384; };
    if (payloads.empty() || !std::ranges::all_of(payloads, is_object_number)) return;
    warn(
        layout_.columns.at(Role::payload),
        "has only numbers in the sampled rows, and they are sent as they are; if they name large objects, as "
        "with Hibernate's @Lob, change the column's type to oid");
  }

  void doubt_order() {
    const Column* order = layout_.find(Role::order);
    if (order == nullptr || order->is_sequence) return;
    std::set<std::pair<std::string, std::optional<std::string>>> places;
    const auto cannot_be_placed = [&](const SampledRow& row) {
      return row.key && row.is_selected && (!row.order || !places.emplace(*row.key, row.order).second);
    };
    if (any_row(cannot_be_placed)) {
      warn(*order,
           "is null, or the same for two rows of one key, so it does not order them; name a sequence with "
           "--column order=NAME");
    }
  }

  std::string name_;
  const Layout& layout_;
  const RowSample& sample_;
  bool has_delivered_;
  Doubts found_;
};

}  // namespace

Doubts find_doubts(const Description& table, const Layout& layout, const RowSample& sample,
                   bool has_delivered) {
  return DoubtFinder(table, layout, sample, has_delivered).find();
}

}  // namespace outferry::table
