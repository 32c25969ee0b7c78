#pragma once

#include <string>

#include "sql/connection.hpp"
#include "store/drops.hpp"
#include "store/sql/store_hooks.hpp"

namespace outferry::sql {

class SqlDrops final : public Drops {
 public:
  SqlDrops(Connection& connection, const StoreHooks& hooks) : connection_(connection), hooks_(hooks) {}

  std::optional<std::string> why_unreadable() override;
  std::optional<std::string> why_unwritable() override;
  void add_skipped(const std::string& pipeline, const history::SeqRanges& events) override;
  std::optional<std::string> find(const std::string& pipeline, std::int64_t seq) override;

  // `rows` is a condition on {parked}.
  void add_discarded(const std::string& pipeline, const Statement& rows);

 private:
  void forget_pruned(const std::string& pipeline);

  Connection& connection_;
  const StoreHooks& hooks_;
};

}  // namespace outferry::sql
