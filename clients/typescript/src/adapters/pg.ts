import { type Adapter, notInTransaction, type Parameter, refusing } from "../adapter.js";
import { guardedRows, ifMarked, MARK, NO_ACTIVE_TRANSACTION } from "./postgresql-guard.js";

interface Queryable {
  query(query: { text: string; values: Parameter[]; rowMode: "array" }): Promise<{ rows: unknown[][] }>;
}

/** A `pg` Client, or the PoolClient that `pool.connect()` gives. */
export type PgClient = Queryable & ({ getTransactionStatus(): string | null } | { escapeLiteral(text: string): string });

interface ClientOrPool extends Queryable {
  /** Only a pool has this. */
  totalCount?: number;
  /** Since pg 8.21. */
  getTransactionStatus?(): string | null;
  readyForQuery?: boolean;
  connection?: { on(event: "readyForQuery", listener: (message: { status: string }) => void): unknown };
}

const ADVICE = 'with pg, pass a client from pool.connect() after await client.query("BEGIN"), and await the call';

const overheardStatus = new WeakMap<ClientOrPool, string | undefined>();

/** "I" outside a transaction. Undefined if not known, as while a statement that may be a ROLLBACK is on its way. */
function statusOf(client: ClientOrPool): string | undefined {
  if ("totalCount" in client) return "I";
  if (client.readyForQuery === false) return undefined;
  if (client.getTransactionStatus) return client.getTransactionStatus() ?? "I";
  if (!overheardStatus.has(client)) {
    overheardStatus.set(client, undefined);
    client.connection?.on("readyForQuery", ({ status }) => overheardStatus.set(client, status));
  }
  return overheardStatus.get(client);
}

export function pgAdapter(candidate: object, advice = ADVICE): Adapter | undefined {
  if (!("getTransactionStatus" in candidate || "escapeLiteral" in candidate || "totalCount" in candidate)) return undefined;
  const client = candidate as ClientOrPool;
  const send = async (text: string, values: Parameter[]) => (await client.query({ text, values, rowMode: "array" })).rows;
  let needsGuard = false;
  return {
    dialect: "postgresql",
    requireTransaction() {
      const status = statusOf(client);
      // A client that was never connected is not ready either, and would queue a statement for ever.
      if (status === "I" || client.getTransactionStatus?.() === null) throw notInTransaction(advice);
      needsGuard = status === undefined;
    },
    query: (sql, values) => (needsGuard ? guardedRows(send(MARK, []), send(ifMarked(sql), values), advice) : send(sql, values)),
    execute: (sql, values) => send(sql, values).then(() => undefined, refusing([NO_ACTIVE_TRANSACTION], advice)),
  };
}
