#pragma once

#include <memory>

#include "databases/postgres/address.hpp"
#include "databases/source.hpp"

namespace outferry::postgres {

// The managed table, read by the snapshot cursor.
class CursorSource final : public Source {
 public:
  CursorSource(const Address& address, std::optional<bool> use_bell)
      : address_(address), use_bell_(use_bell) {}

  std::vector<std::string> check(sql::Connection& connection) const override;
  std::string present(sql::Connection& connection) const override;
  std::string adopt(sql::Connection& connection, const ShardId& shard, std::string stored) const override;
  Backlog backlog(sql::Connection& connection, const ShardId& shard,
                  const std::string& position) const override;
  sql::Statement passed(const std::string& position) const override;
  bool can_be_sharded() const override { return true; }
  std::optional<std::string> earliest(const std::string& one, const std::string& other) const override;
  std::unique_ptr<Reader> open(const ReaderStart& start) const override;

 private:
  const Address& address_;
  std::optional<bool> use_bell_;
};

}  // namespace outferry::postgres
