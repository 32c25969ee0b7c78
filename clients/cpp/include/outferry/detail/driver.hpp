#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "outferry/model.hpp"

namespace outferry::detail {

enum class Dialect : std::uint8_t { postgresql, mysql, sqlite };

struct Parameter {
  std::optional<std::string_view> value;  // text is followed by a NUL
  bool is_bytes = false;
};

using Parameters = std::vector<Parameter>;

struct Reply {
  std::string value;  // the first column of the first row
  std::uint64_t changed = 0;
};

// The caller's connection, for the length of one call. Each ? in a statement takes the next parameter.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual Dialect dialect() const = 0;
  virtual Reply execute(const std::string& sql, const Parameters& parameters) = 0;
};

// Each library's header specialises this with a `type` whose constructor throws NotInTransaction.
template <typename Transaction>
struct DriverFor;

inline void require_transaction(bool is_open, const char* remedy) {
  if (!is_open) throw NotInTransaction(std::string("the connection is not in a transaction; ") + remedy);
}

// Replaces the nth ? with spell(n).
template <typename Spell>
std::string fill_placeholders(std::string_view sql, const Spell& spell) {
  std::string filled;
  std::size_t index = 0;
  for (auto at = sql.find('?'); at != std::string_view::npos; at = sql.find('?')) {
    filled.append(sql.substr(0, at)).append(spell(index++));
    sql.remove_prefix(at + 1);
  }
  return filled.append(sql);
}

inline std::string hex(std::string_view bytes) {
  std::string digits;
  digits.reserve(bytes.size() * 2);
  for (const char byte : bytes) {
    digits += "0123456789abcdef"[static_cast<unsigned char>(byte) / 16];
    digits += "0123456789abcdef"[static_cast<unsigned char>(byte) % 16];
  }
  return digits;
}

// libpq would silently cut text short at a NUL.
inline Parameter text(const char* name, const std::string& value) {
  if (value.find('\0') == std::string::npos) return {value};
  throw InvalidEvent(std::string("the ") + name + " must be text without NUL characters");
}

inline Parameter maybe_text(const char* name, const std::optional<std::string>& value) {
  return value ? text(name, *value) : Parameter{};
}

inline Parameter required(const char* name, const std::string& value) {
  if (value.empty()) throw InvalidEvent(std::string("the ") + name + " is missing");
  return text(name, value);
}

inline bool is_version(const std::string& digits) {
  return !digits.empty() && digits.size() <= 18 && digits[0] != '0' &&
         digits.find_first_not_of("0123456789") == std::string::npos;
}

inline std::string checked_version(std::string digits) {
  if (!is_version(digits)) throw InvalidEvent("the version header must be a whole number, counting from 1");
  return digits;
}

}  // namespace outferry::detail
