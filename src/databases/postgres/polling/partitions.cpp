#include "databases/postgres/polling/partitions.hpp"

#include <fmt/core.h>

namespace outferry::postgres {
namespace {

using managed::Partition;
using managed::PartitionContents;

constexpr const char* pin_script = R"(DO $$ BEGIN
    EXECUTE format('LOCK TABLE %s IN ACCESS SHARE MODE', current_setting('outferry.partition'));
  EXCEPTION WHEN undefined_table THEN NULL;
  END $$)";

// Every lock that a writer could queue behind is taken and released within this one message, so a relay that
// freezes keeps none. Writers also queue behind a statement that waits for a lock, so it waits only a moment.
// The partition is compared with what was examined a few pages at a time, and is left as soon as a writer
// wants it.
constexpr const char* drop_script = R"(DO $$ DECLARE
    part regclass := current_setting('outferry.partition');
    pages bigint;
    row_count bigint := 0;
    checksum numeric := 0;
  BEGIN
    SET LOCAL lock_timeout = '50ms';
    EXECUTE format('LOCK TABLE %s IN SHARE MODE', part);
    SELECT max(pg_relation_size(relid)) / current_setting('block_size')::int INTO pages FROM pg_partition_tree(part);
    FOR page IN 0..pages BY 500 LOOP
      EXECUTE format('SELECT $1 + count(*), $2 + coalesce(sum(hashint8extended(seq, 0)), 0) FROM %s
                      WHERE ctid >= $3 AND ctid < $4', part)
        INTO row_count, checksum
        USING row_count, checksum, format('(%s,0)', page)::tid, format('(%s,0)', page + 500)::tid;
      IF EXISTS (SELECT FROM pg_locks WHERE CASE WHEN locktype = 'relation' AND NOT granted
                                            THEN pg_backend_pid() = ANY (pg_blocking_pids(pid)) END) THEN
        RETURN;
      END IF;
    END LOOP;
    IF row_count || '/' || checksum = current_setting('outferry.examined') THEN
      EXECUTE format('DROP TABLE %s', part);
    END IF;
  EXCEPTION WHEN lock_not_available OR deadlock_detected THEN NULL;
  END $$;
  COMMIT)";

bool exists(sql::Connection& connection, const Partition& partition) {
  return connection.select_number({"SELECT to_regclass(?) IS NOT NULL", partition.name}) != 0;
}

class EventPartitions final : public managed::Partitions {
 public:
  std::vector<Partition> list(sql::Connection& connection) const override {
    const auto found = connection.run({R"(
        SELECT format('%I.%I', nspname, relname) AS name, bounds[1]::timestamptz AS begins, bounds[2]::timestamptz AS ends
        FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = relnamespace,
             regexp_match(pg_get_expr(relpartbound, c.oid), ?) AS bounds
        WHERE inhparent = '{events}'::regclass AND pg_get_partkeydef(inhparent) = 'RANGE (created_at)'
          AND relkind <> 'f' AND bounds[2] <> 'infinity' AND pg_has_role(relowner, 'USAGE')
        ORDER BY ends)",
                                       R"(^FOR VALUES FROM \((?:'(.*)'|MINVALUE)\) TO \('(.*)'\)$)"});
    std::vector<Partition> partitions;
    partitions.reserve(found.rows.size());
    for (const sql::Row row : found.rows) {
      partitions.push_back({row["name"].string(), row["begins"].maybe_time(), row["ends"].time()});
    }
    return partitions;
  }

  bool pin(sql::Connection& connection, const Partition& partition) const override {
    connection.run({"SELECT set_config('outferry.partition', ?, true)", partition.name});
    connection.run_script(pin_script);
    return exists(connection, partition);
  }

  // One statement, so that the checksum covers exactly the rows that were judged.
  std::optional<PartitionContents> examine(sql::Connection& connection, const Partition& partition,
                                           const sql::Statement& must_stay) const override {
    constexpr const char* select = R"(
        SELECT * FROM (
          SELECT count(*) AS row_count, coalesce(sum(hashint8extended(seq, 0)), 0)::text AS checksum FROM ?) AS contents
        WHERE NOT EXISTS (SELECT FROM ? WHERE ?))";
    const sql::Raw name{partition.name};
    const auto found = connection.run({select, name, name, must_stay});
    if (found.rows.empty()) return std::nullopt;
    return PartitionContents{found.rows[0]["row_count"].number, found.rows[0]["checksum"].string()};
  }

  bool try_drop(sql::Connection& connection, const Partition& partition,
                const PartitionContents& examined) const override {
    connection.run({"SELECT set_config('outferry.examined', ?, true)",
                    fmt::format("{}/{}", examined.rows, examined.checksum)});
    connection.run_script(drop_script);
    return !exists(connection, partition);
  }
};

}  // namespace

const managed::Partitions& event_partitions() {
  static const EventPartitions partitions;
  return partitions;
}

}  // namespace outferry::postgres
