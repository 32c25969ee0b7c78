#include "support/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

#include "support/text.hpp"

namespace outferry {
namespace {

using namespace std::chrono_literals;

struct Unit {
  std::string_view spellings;
  double scale;
};

constexpr Unit time_units[] = {{"ms msec millisecond milliseconds", 1e3},
                               {"s sec secs second seconds", 1e6},
                               {"m min mins minute minutes", 60e6},
                               {"h hr hrs hour hours", 3600e6},
                               {"d day days", 86400e6},
                               {"w week weeks", 604800e6}};
constexpr Unit byte_units[] = {
    {"b byte bytes", 1}, {"k kb kib", 1 << 10}, {"m mb mib", 1 << 20}, {"g gb gib", 1 << 30}};

// A century of microseconds, which can still be added to a nanosecond clock.
constexpr double max_quantity = 3.2e15;

// Sums terms such as "1h 30m".
std::optional<std::int64_t> parse_quantity(std::string_view typed, std::span<const Unit> units) {
  const auto lower = lowercase(typed);
  auto text = trim(lower);
  double total = 0;
  do {
    double number = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (error != std::errc{} || !(number >= 0)) return std::nullopt;
    text = trim({rest, text.end()});
    const auto name = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    const auto unit = std::find_if(units.begin(), units.end(), [&](const Unit& candidate) {
      return std::ranges::count(split(candidate.spellings, ' '), name) > 0;
    });
    if (unit == units.end()) return std::nullopt;
    total += number * unit->scale;
    text = trim(text.substr(name.size()));
  } while (!text.empty());
  if (total > max_quantity) return std::nullopt;
  return std::llround(total);
}

void write_digits(char* last, int count, std::int64_t value) {
  for (; count > 0; --count, value /= 10) *last-- = static_cast<char>('0' + value % 10);
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || rest != text.end()) return std::nullopt;
  return value;
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (trim(text) == "0") return Duration::zero();
  const auto microseconds = parse_quantity(text, time_units);
  return microseconds ? std::optional(Duration(*microseconds)) : std::nullopt;
}

std::optional<std::int64_t> parse_bytes(std::string_view text) {
  const auto plain = parse_integer(trim(text));
  return plain && *plain >= 0 ? plain : parse_quantity(text, byte_units);
}

std::string format_duration(Duration duration) {
  if (duration < 1s) return fmt::format("{}ms", duration / 1ms);
  if (duration < 1min) return fmt::format("{:.3g}s", std::chrono::duration<double>(duration).count());
  if (duration < 1h) return fmt::format("{}m{:02}s", duration / 1min, duration % 1min / 1s);
  if (duration < 24h) return fmt::format("{}h{:02}m", duration / 1h, duration % 1h / 1min);
  return fmt::format("{}d{:02}h", duration / 24h, duration % 24h / 1h);
}

// The digits are written directly, because this runs once per event, where a format string would cost more
// than the rest of the encoding.
void append_rfc3339(std::string& out, Timestamp time) {
  using namespace std::chrono;
  time = std::clamp<Timestamp>(time, sys_days(0y / 1 / 1), sys_days(10000y / 1 / 1) - 1us);
  const auto midnight = floor<days>(time);
  const year_month_day date(midnight);
  const hh_mm_ss clock(time - midnight);
  char text[] = "YYYY-MM-DDThh:mm:ss.uuuuuuZ";
  write_digits(text + 3, 4, static_cast<int>(date.year()));
  write_digits(text + 6, 2, static_cast<unsigned>(date.month()));
  write_digits(text + 9, 2, static_cast<unsigned>(date.day()));
  write_digits(text + 12, 2, clock.hours().count());
  write_digits(text + 15, 2, clock.minutes().count());
  write_digits(text + 18, 2, clock.seconds().count());
  write_digits(text + 25, 6, clock.subseconds().count());
  out.append(text, sizeof text - 1);
}

std::string rfc3339(Timestamp time) {
  std::string out;
  append_rfc3339(out, time);
  return out;
}

Timestamp wall_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace outferry
