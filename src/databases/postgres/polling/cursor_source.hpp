#pragma once

#include <memory>

#include "databases/postgres/common/address.hpp"
#include "sources/managed/managed_table.hpp"

namespace outferry::postgres {

// Polls the managed table. Its positions are those of cursor_position.hpp.
class CursorSource final : public managed::PollingSource {
 public:
  CursorSource(sql::Connection& connection, const Address& address, std::optional<bool> use_bell);

  std::vector<std::string> check(const std::string& pipeline) override;
  std::optional<std::string> head_position() override;
  std::string resume_position(const ShardId& shard, std::string stored) override;
  Backlog backlog(const ShardId& shard, const std::string& position) override;
  bool has_backlog(const ShardId& shard, const std::string& position) override;
  std::unique_ptr<Reader> open_reader(const ReaderStart& start) override;

 private:
  const Address& address_;
  std::optional<bool> use_bell_;
};

// The position that has passed all that is committed now.
std::string cursor_at_head(sql::Connection& connection);

}  // namespace outferry::postgres
