// The relay that most teams write: lock a batch, publish it, mark it.
//   textbook DATABASE_URL REDIS_PORT BATCH_ROWS await|pipeline [due]
// With `due`, it takes only the rows whose due_at has come, in the order of an index on that column.

#include <string>

#include "postgres.hpp"
#include "redis.hpp"
#include "workload.hpp"

int main(int argc, char** argv) {
  using namespace outferry::bench;
  if (argc != 5 && argc != 6) return 2;
  Postgres postgres(argv[1]);
  Redis redis(std::stoi(argv[2]));
  const bool awaits_each = std::string(argv[4]) == "await";

  const auto select =
      std::string("SELECT id, topic, aggregate_id, payload FROM outbox WHERE published_at IS NULL") +
      (argc == 6 ? " AND due_at <= now() ORDER BY due_at, id" : " ORDER BY id") +
      " LIMIT $1 FOR UPDATE SKIP LOCKED";

  print_seconds([&] {
    while (true) {
      postgres.run("BEGIN");
      const auto batch = postgres.run(select.c_str(), {argv[3]});
      const int rows = PQntuples(batch.get());
      if (rows == 0) return;
      std::string ids;
      for (int row = 0; row < rows; ++row) {
        const auto column = [&](int index) { return PQgetvalue(batch.get(), row, index); };
        redis.queue_event(column(1), column(0), column(2), column(3));
        if (awaits_each) redis.reply();
        ids.append(row == 0 ? "{" : ",").append(column(0));
      }
      for (int row = 0; row < rows && !awaits_each; ++row) redis.reply();
      postgres.run("UPDATE outbox SET published_at = now() WHERE id = ANY($1::bigint[])",
                   {(ids += '}').c_str()});
      postgres.run("COMMIT");
    }
  });
}
