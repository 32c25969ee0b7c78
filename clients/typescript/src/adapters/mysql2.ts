import { type Adapter, notInTransaction, type Parameter, type Row } from "../adapter.js";

/** A `mysql2/promise` Connection, or the one that `pool.getConnection()` gives. */
export interface MysqlConnection {
  /** A pool has this, and its declared type claims all the rest. */
  getConnection?: never;
  beginTransaction(): Promise<unknown>;
  query(sql: string): Promise<[unknown, unknown]>;
  execute(query: { sql: string; rowsAsArray: true }, values: Parameter[]): Promise<[unknown, unknown]>;
}

interface Connection extends MysqlConnection {
  /** The connection under the promise wrapper, and the command that it is running. */
  connection?: { _command?: unknown };
}

const ADVICE =
  "with mysql2, pass a connection from pool.getConnection() after await connection.beginTransaction(), and await the call";

/** Its reply holds the server's status. A deadlock ends a transaction, and no library takes note of that. */
export const STATUS_PROBE = "DO 0";

export function showsTransaction(reply: unknown): boolean {
  const IN_TRANSACTION = 1;
  return ((reply as { serverStatus: number }).serverStatus & IN_TRANSACTION) !== 0;
}

const probes = new WeakMap<object, Promise<boolean>>();

// An answer counts only if no command was queued behind the probe, since that may be a ROLLBACK. Concurrent callers share
// a probe, or each would keep the others asking.
function isInTransaction(connection: Connection): Promise<boolean> {
  const key = connection.connection ?? connection;
  const ask = async () => {
    try {
      for (;;) {
        const isOpen = showsTransaction((await connection.query(STATUS_PROBE))[0]);
        if (!isOpen || !connection.connection?._command) return isOpen;
      }
    } finally {
      probes.delete(key);
    }
  };
  const probe = probes.get(key) ?? ask();
  probes.set(key, probe);
  return probe;
}

export function mysql2Adapter(candidate: object, advice = ADVICE): Adapter | undefined {
  if (!("execute" in candidate && ("beginTransaction" in candidate || "getConnection" in candidate))) return undefined;
  // Only mysql2's callback form has promise().
  const connection = "promise" in candidate ? (candidate as { promise(): Connection }).promise() : (candidate as Connection);
  // MySQL cannot prepare a SAVEPOINT, so a statement without values goes as text.
  const send = async (sql: string, values: Parameter[]) =>
    (await (values.length > 0 ? connection.execute({ sql, rowsAsArray: true }, values) : connection.query(sql)))[0];
  return {
    dialect: "mysql",
    async requireTransaction() {
      if ("getConnection" in candidate || !(await isInTransaction(connection))) throw notInTransaction(advice);
    },
    query: async (sql, values) => (await send(sql, values)) as Row[],
    execute: async (sql, values) => ((await send(sql, values)) as { affectedRows: number }).affectedRows,
  };
}
