import { type Adapter, notInTransaction, type Parameter, refusing, type Row } from "../adapter.js";
import { guardedRows, ifMarked, MARK, NO_ACTIVE_TRANSACTION } from "./postgresql-guard.js";

/** What postgres.js gives to the function of `sql.begin()`. */
export interface PostgresJsTransaction {
  unsafe: unknown;
  savepoint: unknown;
}

interface Sql {
  unsafe(sql: string, values: Parameter[], options: { prepare: boolean }): { values(): Promise<Row[]> };
  /** Only a transaction has this. */
  savepoint?<T>(body: (sql: Sql) => Promise<T>): Promise<T>;
  /** Since version 4, which also refuses a statement once its transaction has ended. Version 3 would commit it. */
  rollback?: unknown;
}

const ADVICE = "with postgres.js, pass the tx of sql.begin(async (tx) => ...), and await the call";
const ENDED = [NO_ACTIVE_TRANSACTION, "UNSAFE_TRANSACTION", "TRANSACTION_ROLLED_BACK"];

const marked = new WeakSet<Sql>();

/** Runs the library's own savepoint. An error from before the body has started may mean that the transaction is over. */
export async function ownSavepoint<Inner, T>(
  open: (body: (inner: Inner) => Promise<T>) => Promise<T>,
  body: (inner: Inner) => Promise<T>,
  advice: string,
): Promise<T> {
  const progress = { hasStarted: false };
  try {
    return await open((inner) => {
      progress.hasStarted = true;
      return body(inner);
    });
  } catch (error) {
    if (progress.hasStarted) throw error;
    return refusing(ENDED, advice)(error);
  }
}

function adapterOf(sql: Sql, advice: string): Adapter {
  const refuse = refusing(ENDED, advice);
  // Unprepared, a statement with values takes two round trips. The application's `prepare: false` still comes first.
  const send = (text: string, values: Parameter[]) => sql.unsafe(text, values, { prepare: true }).values().catch(refuse);
  let needsGuard = false;

  async function guarded(text: string, values: Parameter[]): Promise<Row[]> {
    if (marked.has(sql)) {
      const rows = await send(ifMarked(text), values);
      // With no rows, the mark has gone with the transaction, or only with a savepoint.
      if (rows.length > 0) return rows;
    }
    marked.add(sql);
    return guardedRows(send(MARK, []), send(ifMarked(text), values), advice);
  }

  return {
    dialect: "postgresql",
    requireTransaction() {
      if (!sql.savepoint) throw notInTransaction(advice);
      needsGuard = !sql.rollback;
    },
    query: (text, values) => (needsGuard ? guarded(text, values) : send(text, values)),
    execute: (text, values) => send(text, values).then(() => undefined),
    // postgres.js fails a whole transaction for a statement that failed outside a savepoint of its own.
    savepoint: (body) =>
      ownSavepoint((run) => (sql as Required<Sql>).savepoint(run), (inner: Sql) => body(adapterOf(inner, advice), inner), advice),
  };
}

export function postgresJsAdapter(candidate: object, advice = ADVICE): Adapter | undefined {
  return "unsafe" in candidate && "typed" in candidate ? adapterOf(candidate as unknown as Sql, advice) : undefined;
}
