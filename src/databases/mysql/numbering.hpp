#pragma once

#include <cstdint>

#include "databases/mysql/uncommitted_rows.hpp"

// Relays give each row a commit_order once they see it, because transactions commit out of `seq` order and
// MySQL gives no snapshot to tell which have. The numbers rise, with gaps, in the order they become visible.
namespace outferry::mysql {

struct Numbered {
  std::int64_t last_order;  // every row with a number up to this one is visible
  bool is_complete;         // all that was committed before the call, up to the given seq, has a number
};

// Numbers the oldest rows that have no number, and waits for no writer. Any number of relays may call this at
// once. Throws Error rather than give out a number up to `last_read` again. With `uncommitted`, a call is
// quick beside a large open transaction, but may leave a row among that transaction's to a later call.
Numbered number_committed_rows(sql::Connection& connection, std::int64_t up_to_seq,
                               std::int64_t last_read = 0, UncommittedRows* uncommitted = nullptr);

}  // namespace outferry::mysql
