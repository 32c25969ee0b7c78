#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace outferry {

// What one call of Schema::upgrade() applied.
struct Upgrade {
  bool created = false;
  std::vector<std::string_view> files;
};

// Creates what outferry needs in a database. Migrations give the schema its version, and a relay needs
// exactly its own version. Additions leave the version alone: a relay works without those that it knows, and
// ignores those that it does not.
class Schema {
 public:
  virtual ~Schema() = default;

  // The version that this program needs.
  virtual std::int64_t version() const = 0;

  // Applies the migrations and additions that are missing, without making the application's writers wait.
  // The timeout limits each statement.
  virtual Upgrade upgrade(Duration timeout) const = 0;
  // The migrations after version `from`, and all additions, for a user to run.
  virtual std::string upgrade_script(std::int64_t from) const = 0;

  // Installs the inbox alone, for a consumer's database. The inbox has no version, so the database does not
  // pass for an outbox.
  virtual void install_inbox(Duration timeout) const = 0;
  virtual std::string inbox_script() const = 0;
};

}  // namespace outferry
