// Lets PostgreSQL itself check for a transaction, where a driver cannot tell whether a statement will run in one.
// Asking first and sending the statement afterwards would leave room for a ROLLBACK between the two.
import { notInTransaction, type Row } from "../adapter.js";

export const NO_ACTIVE_TRANSACTION = "25P01";

/** The setting lasts until the transaction ends. Outside of one, that is the end of this statement. */
export const MARK = "SELECT set_config('outferry.in_transaction', 'on', true)";

/** Makes a query that always gives rows do nothing and give none, unless MARK has run in its transaction. */
export function ifMarked(sql: string): string {
  return `WITH guarded AS MATERIALIZED (${sql}) SELECT * FROM guarded WHERE current_setting('outferry.in_transaction', true) = 'on'`;
}

/** Takes the replies to MARK and to a query made by ifMarked, which must have been queued together. */
export async function guardedRows(mark: PromiseLike<unknown>, query: PromiseLike<Row[]>, advice: string): Promise<Row[]> {
  const [, rows] = await Promise.all([mark, query]);
  if (rows.length === 0) throw notInTransaction(advice);
  return rows;
}
