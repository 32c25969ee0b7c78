#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "databases/dsn/dialect.hpp"

namespace outferry::dsn {

// A connection string's parameters, after its dialect's rules have been applied.
class Parameters {
 public:
  struct Honoured {
    std::string_view target;
    std::string name;  // as it was typed
    std::string value;

    // Throws ConfigError with the text `"<name>" <problem>`.
    [[noreturn]] void refuse(std::string_view problem) const;
  };

  // Throws ConfigError for a parameter that is unknown or refused, or has a value that its rule does not
  // list.
  Parameters(const ConnectionString& given, const Dialect& dialect);

  // In the order in which they were typed. Of two with one name, only the later is kept.
  const std::vector<Honoured>& honoured() const { return honoured_; }
  // The last parameter with this target, or null.
  const Honoured* find(std::string_view target) const;
  // The value of that parameter, or an empty text.
  std::string text(std::string_view target) const;

  // Says which parameters were ignored, if any were.
  std::vector<std::string> notes() const;

 private:
  void apply(const Rule& rule, const Parameter& parameter);

  std::vector<Honoured> honoured_;
  std::vector<std::string> ignored_;
};

// Whether a parameter of this name may concern TLS, the login or privileges.
bool sounds_like_security(std::string_view name);

// Whether a text has "password=" or the like in it, as it does when the separator before that is mistyped.
bool holds_password(std::string_view text);

}  // namespace outferry::dsn
