#include "sources/managed/bookmark.hpp"

#include <utility>

#include "support/error.hpp"

namespace outferry::managed {
namespace {

constexpr auto confirm_interval = std::chrono::milliseconds(250);

}  // namespace

void refuse_rollback() { throw Error("the database has gone back in time, as after a restore"); }

Bookmark::Bookmark(sql::Connection& connection, Counter counter, std::string server, std::int64_t number)
    : connection_(connection), counter_(counter), server_(std::move(server)), number_(number) {
  move_to(number);
}

void Bookmark::move_to(std::int64_t number) {
  const auto id_at = [&](std::int64_t at) -> sql::Statement {
    return {"(SELECT min(?) FROM {events} WHERE ? = ?)", sql::Raw{counter_.id}, sql::Raw{counter_.column},
            at};
  };
  const auto found =
      connection_.run({"SELECT {server} AS server_name, (?) AS issued, ? AS old_id, ? AS new_id",
                       sql::Statement(counter_.issued), id_at(number_), id_at(number)});
  const sql::Row row = found.rows[0];
  if (row["server_name"].text != server_) throw Error("the database was restarted or replaced");
  // A row that is gone was pruned. Only another row in its place shows a restore.
  if (row["issued"].number < number || (id_ && !row["old_id"].is_null && row["old_id"].text != *id_))
    refuse_rollback();
  number_ = number;
  id_ = row["new_id"].maybe_text();
  confirm_at_ = Clock::now() + confirm_interval;
}

void Bookmark::confirm() {
  if (Clock::now() >= confirm_at_) move_to(number_);
}

}  // namespace outferry::managed
