// Lets a statement on MariaDB wait for a racing transaction, and then see what that one committed.
import type { Adapter } from "./adapter.js";
import { query, type Steps } from "./run.js";

/**
 * Gives what to put before such a statement. With innodb_snapshot_isolation, MariaDB would refuse to lock a row that was
 * changed after the transaction's first read.
 */
export function* latestRowsPrefix(adapter: Adapter): Steps<string> {
  const settings = adapter.dialect === "mysql" ? yield* query(adapter, "SHOW VARIABLES LIKE 'innodb_snapshot_isolation'") : [];
  return settings.some(([, value]) => String(value) === "ON") ? "SET STATEMENT innodb_snapshot_isolation = OFF FOR " : "";
}
