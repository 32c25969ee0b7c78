#include "databases/sql/bookmark.hpp"

#include <utility>

#include "support/error.hpp"

namespace outferry::sql {
namespace {

constexpr auto confirm_interval = std::chrono::milliseconds(250);

}  // namespace

void refuse_rollback() { throw Error("the database has gone back in time, as after a restore"); }

Bookmark::Bookmark(Connection& connection, Counter counter, std::string server, std::int64_t number)
    : connection_(connection), counter_(counter), server_(std::move(server)), number_(number) {
  move_to(number);
}

void Bookmark::move_to(std::int64_t number) {
  const auto id_at = [&](std::int64_t at) -> Statement {
    return {"(SELECT min(?) FROM {events} WHERE ? = ?)", Raw{counter_.id}, Raw{counter_.column}, at};
  };
  const auto found = connection_.run(
      {"SELECT {server}, (?), ?, ?", Statement(counter_.issued), id_at(number_), id_at(number)});
  const Row row = found.rows[0];
  if (row[0].text != server_) throw Error("the database was restarted or replaced");
  // A row that is gone was pruned. Only another row in its place shows a restore.
  if (row[1].number < number || (id_ && !row[2].is_null && row[2].text != *id_)) refuse_rollback();
  number_ = number;
  id_ = row[3].maybe_text();
  confirm_at_ = Clock::now() + confirm_interval;
}

void Bookmark::confirm() {
  if (Clock::now() >= confirm_at_) move_to(number_);
}

}  // namespace outferry::sql
