#pragma once

#include <atomic>

#include "outferry/detail/driver.hpp"
#include "outferry/detail/snapshot.hpp"

namespace outferry::detail {

// Rolls back to where it began unless it is released.
class Savepoint {
 public:
  explicit Savepoint(Driver& driver) : driver_(driver) {
    static std::atomic<std::uint64_t> count = 0;
    name_ += std::to_string(++count);
    driver_.execute(name_, {});
  }

  ~Savepoint() {
    if (is_released_) return;
    try {
      driver_.execute("ROLLBACK TO " + name_, {});
      release();
    } catch (const std::exception&) {
      return;  // the whole transaction is gone, and the first exception says why
    }
  }

  Savepoint(const Savepoint&) = delete;
  Savepoint& operator=(const Savepoint&) = delete;

  void release() {
    driver_.execute("RELEASE " + name_, {});
    is_released_ = true;
  }

 private:
  Driver& driver_;
  std::string name_ = "SAVEPOINT outferry_";
  bool is_released_ = false;
};

// One consumer's claims and versions, for the length of one call.
class Inbox {
 public:
  Inbox(Driver& driver, const std::string& consumer)
      : driver_(driver),
        dialect_(driver.dialect()),
        consumer_(required("consumer", consumer)),
        prefix_(latest_rows_prefix(driver)) {}

  bool claim(const std::string& id) {
    const Parameters names{consumer_, required("id", id)};
    if (dialect_ == Dialect::postgresql) {
      return execute("SELECT outferry.inbox_claim(?, ?::text)", names).value == "t";
    }
    return execute("INSERT INTO outferry_inbox (consumer, id) VALUES (?, ?) " +
                       on_duplicate("duplicates = duplicates + 1"),
                   names)
               .changed == 1;
  }

  Outcome admit(const Message& message, bool versioned) {
    if (!versioned) return claim(message.id) ? Outcome::handled : Outcome::duplicate;
    const auto version = checked_version(version_of(message));
    if (!claim(message.id)) return Outcome::duplicate;
    const auto verdict = advance(message.key.value_or(""), version);
    if (verdict == "gap") {
      throw VersionGap("event " + message.id + " comes after a version of its key that " +
                       std::string(consumer_.value.value_or("")) + " has not handled");
    }
    return verdict == "stale" ? Outcome::stale : Outcome::handled;
  }

  // A bad key or version may be the reason that the message was set aside, so neither is required.
  void skip(const Message& message) {
    const auto key = message.key.value_or("");
    const auto version = version_of(message);
    const bool is_versioned = !key.empty() && is_version(version);
    const Parameters names{consumer_, is_versioned ? text("key", key) : Parameter{}};
    claim(message.id);
    if (!is_versioned) return;
    if (dialect_ == Dialect::postgresql) {
      execute(
          "INSERT INTO outferry.inbox_versions AS v (consumer, key, version) VALUES (?, ?, ?) "
          "ON CONFLICT (consumer, key) DO UPDATE SET version = greatest(v.version, excluded.version)",
          {names[0], names[1], {version}});
      return;
    }
    add_key(names);
    // The version is only digits. As a text parameter, MySQL might compare it as a double.
    execute("UPDATE outferry_inbox_versions SET version = " + version + of_key + " AND version < " + version,
            names);
  }

 private:
  static constexpr const char* of_key = " WHERE consumer = ? AND `key` = ?";

  static std::string version_of(const Message& message) {
    const auto header = message.headers.find("version");
    return header == message.headers.end() ? "" : header->second;
  }

  Reply execute(const std::string& sql, const Parameters& parameters) {
    return driver_.execute(prefix_ + sql, parameters);
  }

  std::string on_duplicate(const std::string& mysql_update) const {
    return dialect_ == Dialect::mysql ? "ON DUPLICATE KEY UPDATE " + mysql_update : "ON CONFLICT DO NOTHING";
  }

  void add_key(const Parameters& names) {
    execute("INSERT INTO outferry_inbox_versions (consumer, `key`, version) VALUES (?, ?, 0) " +
                on_duplicate("version = version"),
            names);
  }

  // "next", "stale" or "gap".
  std::string advance(const std::string& key, const std::string& version) {
    const Parameters names{consumer_, required("key", key)};
    if (dialect_ == Dialect::postgresql) {
      return execute("SELECT outferry.inbox_version(?, ?, ?)", {names[0], names[1], {version}}).value;
    }
    add_key(names);
    // Without the lock, MySQL would read from the transaction's snapshot.
    const auto select = std::string("SELECT version FROM outferry_inbox_versions") + of_key +
                        (dialect_ == Dialect::mysql ? " FOR UPDATE" : "");
    const auto ahead = std::stoll(version) - std::stoll(execute(select, names).value);
    if (ahead != 1) return ahead < 1 ? "stale" : "gap";
    execute(std::string("UPDATE outferry_inbox_versions SET version = version + 1") + of_key, names);
    return "next";
  }

  Driver& driver_;
  Dialect dialect_;
  Parameter consumer_;
  std::string prefix_;
};

}  // namespace outferry::detail
