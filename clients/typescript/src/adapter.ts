// The seam between the client's logic and a database library.
import { NotInTransaction } from "./model.js";

export type Dialect = "postgresql" | "mysql" | "sqlite";
export type Parameter = string | Buffer | null;

/** A row as an array, or as an object with the columns in order. */
export type Row = object;

/**
 * Runs the client's statements in one transaction of a database library. Every function of the client takes an adapter
 * in place of a transaction. An adapter never begins, commits or rolls back the transaction.
 *
 * Placeholders are `$1`, `$2` on PostgreSQL, and `?` on the others.
 */
export interface Adapter {
  readonly dialect: Dialect;
  /** True if no method gives a promise. The client's functions then answer at once too. */
  readonly blocking?: boolean;
  /** Throws NotInTransaction, or rejects with it, if a statement would commit by itself. */
  requireTransaction(): Promise<void> | undefined;
  /** Runs a statement that gives rows. */
  query(sql: string, parameters: Parameter[]): readonly Row[] | Promise<readonly Row[]>;
  /** Runs any other statement. On MySQL, it must give the number of affected rows. */
  execute(sql: string, parameters: Parameter[]): number | undefined | Promise<number | undefined>;
  /**
   * For a library that has to make savepoints itself. Calls `body` with the adapter and the library's transaction for a
   * new savepoint, and rolls that back if `body` rejects. Without this method, the client sends SAVEPOINT statements.
   */
  savepoint?<T>(body: (adapter: Adapter, transaction: unknown) => Promise<T>): Promise<T>;
}

export function notInTransaction(advice: string, cause?: unknown): NotInTransaction {
  return new NotInTransaction(`this is not an open transaction; ${advice}`, cause === undefined ? {} : { cause });
}

/** Turns a library's error with one of the codes into NotInTransaction, and throws any other as it is. */
export function refusing(codes: readonly unknown[], advice: string): (error: unknown) => never {
  return (error) => {
    throw codes.includes((error as { code?: unknown } | undefined)?.code) ? notInTransaction(advice, error) : error;
  };
}
