import { type Adapter, type Dialect, notInTransaction, type Parameter, type Row } from "../adapter.js";
import { showsTransaction, STATUS_PROBE } from "./mysql2.js";

/** What `knex.transaction()` gives. */
export interface KnexTransaction {
  raw: unknown;
  isCompleted(): boolean;
}

interface Knex {
  client: { dialect: string };
  /** Gives the driver's own reply. */
  raw(sql: string, values: Parameter[]): PromiseLike<unknown>;
  /** Only a transaction has this. */
  isCompleted?(): boolean;
}

const ADVICE = "with Knex, pass the trx of knex.transaction(async (trx) => ...), and await the call";

const DIALECTS: Partial<Record<string, Dialect>> = { postgresql: "postgresql", mysql: "mysql", sqlite3: "sqlite" };

export function knexAdapter(candidate: object): Adapter | undefined {
  if (!("raw" in candidate && "queryBuilder" in candidate && "client" in candidate)) return undefined;
  const knex = candidate as unknown as Knex;
  const dialect = DIALECTS[knex.client.dialect];
  if (!dialect) return undefined;

  async function send(sql: string, values: Parameter[]): Promise<unknown> {
    if (dialect === "postgresql") return ((await knex.raw(sql.replace(/\$[0-9]+/g, "?"), values)) as { rows: Row[] }).rows;
    const reply = await knex.raw(sql, values);
    return dialect === "mysql" ? (reply as unknown[])[0] : reply;
  }

  async function askMysql(): Promise<void> {
    if (!showsTransaction(await send(STATUS_PROBE, []))) throw notInTransaction(ADVICE);
  }

  return {
    dialect,
    requireTransaction() {
      if (knex.isCompleted?.() ?? true) throw notInTransaction(ADVICE);
      return dialect === "mysql" ? askMysql() : undefined;
    },
    query: async (sql, values) => (await send(sql, values)) as Row[],
    execute: async (sql, values) => ((await send(sql, values)) as { affectedRows?: number }).affectedRows,
  };
}
