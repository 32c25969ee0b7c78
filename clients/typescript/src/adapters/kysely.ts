import { type Adapter, type Dialect, notInTransaction, type Parameter, type Row } from "../adapter.js";

/** What `db.transaction().execute()` or `db.startTransaction().execute()` gives. */
export interface KyselyTransaction {
  readonly isTransaction: true;
  selectFrom: unknown;
}

interface Connection {
  executeQuery(query: object): Promise<{ rows: Row[]; numAffectedRows?: bigint }>;
}

interface Kysely {
  isTransaction: boolean;
  withoutPlugins(): Kysely;
  selectFrom(table: string): { where(column: string, operator: "=", value: number): { compile(): { sql: string } } };
  getExecutor(): { provideConnection<T>(use: (connection: Connection) => Promise<T>): Promise<T> };
}

const ADVICE = "with Kysely, pass the trx of db.transaction().execute(async (trx) => ...), and await the call";
const NO_SUCH_SAVEPOINT = 1305;

// Kysely does not name its dialect, but each writes a condition in its own way.
const CONDITIONS: [string, Dialect][] = [
  ['"c" = $1', "postgresql"],
  ["`c` = ?", "mysql"],
  ['"c" = ?', "sqlite"],
];
const dialects = new WeakMap<Kysely, Dialect | undefined>();

function dialectOf(db: Kysely): Dialect | undefined {
  if (!dialects.has(db)) {
    const { sql } = db.withoutPlugins().selectFrom("t").where("c", "=", 0).compile();
    dialects.set(db, CONDITIONS.find(([condition]) => sql.endsWith(condition))?.[1]);
  }
  return dialects.get(db);
}

/** What `CompiledQuery.raw()` makes. */
function compiled(sql: string, parameters: Parameter[] = []): object {
  return { sql, parameters, query: { kind: "RawNode", sqlFragments: [sql], parameters: [] }, queryId: { queryId: "outferry" } };
}

// A deadlock ends MySQL's transaction behind Kysely's back, and Kysely hides the server's status. Outside a transaction,
// a savepoint is gone as soon as it is made.
async function askMysql(connection: Connection): Promise<void> {
  await connection.executeQuery(compiled("SAVEPOINT outferry_probe"));
  await connection.executeQuery(compiled("RELEASE SAVEPOINT outferry_probe")).catch((error: unknown) => {
    throw (error as { errno?: number }).errno === NO_SUCH_SAVEPOINT ? notInTransaction(ADVICE, error) : error;
  });
}

export function kyselyAdapter(candidate: object): Adapter | undefined {
  if (!("getExecutor" in candidate && "isTransaction" in candidate)) return undefined;
  const db = candidate as unknown as Kysely;
  const dialect = dialectOf(db);
  if (!dialect) return undefined;
  let needsProbe = false;

  async function send(sql: string, values: Parameter[]): ReturnType<Connection["executeQuery"]> {
    const progress = { hasConnection: false };
    try {
      // Nothing else runs on the connection until this function ends.
      return await db.getExecutor().provideConnection(async (connection) => {
        progress.hasConnection = true;
        if (needsProbe) await askMysql(connection);
        needsProbe = false;
        return connection.executeQuery(compiled(sql, values));
      });
    } catch (error) {
      // A transaction withholds its connection only once it has ended.
      throw db.isTransaction && !progress.hasConnection ? notInTransaction(ADVICE, error) : error;
    }
  }

  return {
    dialect,
    requireTransaction() {
      if (!db.isTransaction) throw notInTransaction(ADVICE);
      needsProbe = dialect === "mysql";
    },
    query: async (sql, values) => (await send(sql, values)).rows,
    execute: async (sql, values) => Number((await send(sql, values)).numAffectedRows ?? 0),
  };
}
