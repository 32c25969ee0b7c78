// The client's logic is written as generators that yield each statement's reply or a promise of it, so that blocking and
// asynchronous libraries share it. This file runs them.
import type { Adapter, Parameter, Row } from "./adapter.js";

export type Steps<T> = Generator<unknown, T>;

export const NO_ASYNC_HANDLER =
  "a handler on better-sqlite3 cannot be asynchronous, or give back a query that has yet to run";

let savepoints = 0;

// Most MySQL libraries put values into the statement's text. They write bytes in hexadecimal, which no SQL mode can
// unescape and no connection's character set can change.
function bound({ dialect }: Adapter, parameters: Parameter[]): Parameter[] {
  if (dialect !== "mysql") return parameters;
  return parameters.map((value) => (typeof value === "string" ? Buffer.from(value) : value));
}

/** Gives each row as the list of its values. */
export function* query(adapter: Adapter, sql: string, parameters: Parameter[] = []): Steps<unknown[][]> {
  const rows = (yield adapter.query(sql, bound(adapter, parameters))) as Row[];
  return rows.map((row): unknown[] => Object.values(row));
}

export function* execute(adapter: Adapter, sql: string, parameters: Parameter[] = []): Steps<number | undefined> {
  return (yield adapter.execute(sql, bound(adapter, parameters))) as number | undefined;
}

/** Undoes the body's writes if it throws. The body gets the adapter and the transaction to use inside the savepoint. */
export function* inSavepoint<T>(
  adapter: Adapter,
  transaction: unknown,
  body: (adapter: Adapter, transaction: unknown) => Steps<T>,
): Steps<T> {
  yield adapter.requireTransaction();
  if (adapter.savepoint) return (yield adapter.savepoint((...inner) => runLater(body(...inner)))) as T;
  const savepoint = `SAVEPOINT outferry_${String(++savepoints)}`;
  yield* execute(adapter, savepoint);
  try {
    const result = yield* body(adapter, transaction);
    yield* execute(adapter, `RELEASE ${savepoint}`);
    return result;
  } catch (error) {
    try {
      yield* execute(adapter, `ROLLBACK TO ${savepoint}`);
      yield* execute(adapter, `RELEASE ${savepoint}`);
    } catch {
      // The whole transaction is gone, and the first error says why.
    }
    throw error;
  }
}

export function runNow<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) {
    const isThenable = typeof (step.value as { then?: unknown } | null | undefined)?.then === "function";
    step = isThenable ? steps.throw(new TypeError(NO_ASYNC_HANDLER)) : steps.next(step.value);
  }
  return step.value;
}

export async function runLater<T>(steps: Steps<T>): Promise<T> {
  let step = steps.next();
  while (!step.done) {
    let reply: unknown;
    try {
      // No pause between a check that answers at once and its statement, in which a COMMIT could be queued.
      if (step.value !== undefined) reply = await Promise.resolve<unknown>(step.value);
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(reply);
  }
  return step.value;
}
