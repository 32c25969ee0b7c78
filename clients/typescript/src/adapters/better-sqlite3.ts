import { type Adapter, notInTransaction, type Parameter, type Row } from "../adapter.js";

/** A `better-sqlite3` Database. */
export interface SqliteDatabase {
  inTransaction: boolean;
  prepare(sql: string): {
    run(...parameters: Parameter[]): { changes: number };
    all(...parameters: Parameter[]): unknown[];
  };
}

const ADVICE = "with better-sqlite3, call this inside database.transaction(), whose function cannot be async";

export function betterSqlite3Adapter(candidate: object, advice = ADVICE): Adapter | undefined {
  if (!("inTransaction" in candidate && "prepare" in candidate)) return undefined;
  const database = candidate as SqliteDatabase;
  return {
    dialect: "sqlite",
    blocking: true,
    requireTransaction() {
      if (!database.inTransaction) throw notInTransaction(advice);
    },
    query: (sql, values) => database.prepare(sql).all(...values) as Row[],
    execute: (sql, values) => database.prepare(sql).run(...values).changes,
  };
}
