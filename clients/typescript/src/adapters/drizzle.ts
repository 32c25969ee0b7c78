// Drizzle does not know when its transaction has ended, so statements go to the driver under it, which does.
import { type Adapter, notInTransaction } from "../adapter.js";
import { NotInTransaction } from "../model.js";
import { betterSqlite3Adapter } from "./better-sqlite3.js";
import { mysql2Adapter } from "./mysql2.js";
import { pgAdapter } from "./pg.js";
import { ownSavepoint, postgresJsAdapter } from "./postgres-js.js";

/** What Drizzle gives to the function of `db.transaction()`. */
export interface DrizzleTransaction {
  selectDistinct: unknown;
  rollback(): never;
}

/** Drizzle's database or transaction on better-sqlite3. */
export interface BlockingDrizzleTransaction {
  selectDistinct: unknown;
  run(query: never): { changes: number };
}

interface Database {
  session: { client?: object };
  transaction<T>(body: (inner: Database) => Promise<T>): Promise<T>;
}

const ADVICE = "with Drizzle, pass the tx of db.transaction((tx) => ...), and await the call unless on better-sqlite3";

function adapterOf(database: Database): Adapter {
  const client = database.session.client ?? {};
  const driver =
    pgAdapter(client, ADVICE) ??
    mysql2Adapter(client, ADVICE) ??
    betterSqlite3Adapter(client, ADVICE) ??
    postgresJsAdapter(client, ADVICE);
  if (!driver) {
    throw new NotInTransaction("Drizzle works on pg, postgres.js, mysql2 and better-sqlite3; pass an Adapter for another driver");
  }
  const adapter: Adapter = {
    ...driver,
    requireTransaction() {
      if (!("rollback" in database)) throw notInTransaction(ADVICE);
      return driver.requireTransaction();
    },
  };
  if (driver.savepoint) {
    adapter.savepoint = (body) =>
      ownSavepoint((run) => database.transaction(run), (inner: Database) => body(adapterOf(inner), inner), ADVICE);
  }
  return adapter;
}

export function drizzleAdapter(candidate: object): Adapter | undefined {
  return "session" in candidate && "selectDistinct" in candidate ? adapterOf(candidate as unknown as Database) : undefined;
}
