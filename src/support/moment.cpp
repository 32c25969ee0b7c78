#include "support/moment.hpp"

#include <algorithm>
#include <string>

#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry {
namespace {

using namespace std::chrono;

constexpr std::string_view digits = "0123456789";

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Takes a number of exactly `width` digits from the front. Negative if there is none, or it is above `max`.
int take_number(std::string_view& text, std::size_t width, int max) {
  const auto number = text.substr(0, width);
  if (number.size() != width || number.find_first_not_of(digits) != std::string_view::npos) return -1;
  text.remove_prefix(width);
  const auto value = static_cast<int>(*parse_integer(number));
  return value <= max ? value : -1;
}

std::optional<sys_days> take_date(std::string_view& text) {
  const int y = take_number(text, 4, 9999);
  const int m = skip(text, "-") ? take_number(text, 2, 12) : -1;
  const int d = skip(text, "-") ? take_number(text, 2, 31) : -1;
  const year_month_day date = year(y) / m / d;
  return std::min({y, m, d}) >= 0 && date.ok() ? std::optional<sys_days>(date) : std::nullopt;
}

std::optional<Duration> take_time_of_day(std::string_view& text) {
  const int h = take_number(text, 2, 23);
  const int m = skip(text, ":") ? take_number(text, 2, 59) : -1;
  const bool has_seconds = skip(text, ":");
  const int s = has_seconds ? take_number(text, 2, 60) : 0;
  if (std::min({h, m, s}) < 0) return std::nullopt;
  const Duration whole = hours(h) + minutes(m) + seconds(s);
  if (!has_seconds || !skip(text, ".")) return whole;
  std::string fraction(text.substr(0, text.find_first_not_of(digits)));
  if (fraction.empty()) return std::nullopt;
  text.remove_prefix(fraction.size());
  fraction.resize(6, '0');
  return whole + Duration(*parse_integer(fraction));
}

std::optional<Duration> parse_offset(std::string_view text) {
  if (text == "z" || text == "utc") return Duration::zero();
  const int sign = skip(text, "+") ? 1 : skip(text, "-") ? -1 : 0;
  const int h = take_number(text, 2, 23);
  const int m = skip(text, ":") || !text.empty() ? take_number(text, 2, 59) : 0;
  if (sign == 0 || h < 0 || m < 0 || !text.empty()) return std::nullopt;
  return sign * (hours(h) + minutes(m));
}

}  // namespace

std::optional<Timestamp> parse_timestamp(std::string_view typed) {
  const auto lower = lowercase(typed);
  auto text = trim(lower);
  const auto date = take_date(text);
  if (!date || text.empty()) return date;
  if (!skip(text, "t") && !skip(text, " ")) return std::nullopt;
  const auto time = take_time_of_day(text);
  const auto offset = parse_offset(trim(text));
  return time && offset ? std::optional(*date + *time - *offset) : std::nullopt;
}

std::optional<Timestamp> parse_utc_timestamp(std::string_view text) {
  const auto time = parse_timestamp(text);
  return time ? time : parse_timestamp(std::string(text) + "Z");
}

std::optional<Duration> parse_age(std::string_view text) {
  for (auto at = text.find('M'); at != std::string_view::npos; at = text.find('M', at + 1)) {
    if (at + 1 == text.size() || std::isalpha(static_cast<unsigned char>(text[at + 1])) == 0)
      return std::nullopt;
  }
  return parse_duration(text);
}

std::optional<Timestamp> take_moment(Options& options, std::string_view name, Timestamp now) {
  const auto typed = options.text(name);
  if (!typed) return std::nullopt;
  auto text = trim(*typed);
  if (const auto time = parse_timestamp(text)) return time;
  if (parse_utc_timestamp(text)) {
    options.refuse(name, "needs a time zone: end it with Z for UTC, or with an offset such as +02:00");
  }
  if (lowercase(text) == "now") return now;
  if (!skip(text, "-") && lowercase(text).ends_with(" ago")) text.remove_suffix(4);
  if (const auto age = parse_age(text)) return now - *age;
  options.refuse(name,
                 "must be a time such as 2026-03-01T09:30:00Z, a date such as 2026-03-01, or an age such as "
                 "30min, 2h or 7d");
}

}  // namespace outferry
