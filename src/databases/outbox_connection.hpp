#pragma once

#include <memory>

#include "databases/database.hpp"

namespace outferry {

// Connects, and throws ConfigError unless the schema has the version that this program knows.
inline std::unique_ptr<Session> connect_current(const Database& database,
                                                const ConnectOptions& options = {}) {
  auto session = database.connect(options);
  session->require_current_schema();
  return session;
}

inline SourceSettings managed_table_settings(const Database& database) {
  Options none;
  return database.take_source(none);
}

// A session together with one source on it.
class OutboxConnection {
 public:
  OutboxConnection(std::shared_ptr<Session> session, const SourceSettings& settings)
      : session_(std::move(session)), source_(session_->open_source(settings)) {}

  Session& session() const { return *session_; }
  Store& store() const { return session_->store(); }
  Source& source() const { return *source_; }

 private:
  std::shared_ptr<Session> session_;
  std::unique_ptr<Source> source_;
};

}  // namespace outferry
