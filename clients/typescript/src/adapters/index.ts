// Finds the adapter for what the caller passed. Libraries are recognised by shape, so none is a dependency. A pool gets
// its library's adapter too, which runs the test helpers' statements and refuses the rest with that library's advice.
import type { Adapter } from "../adapter.js";
import { NotInTransaction } from "../model.js";
import { runLater, runNow, type Steps } from "../run.js";
import { betterSqlite3Adapter, type SqliteDatabase } from "./better-sqlite3.js";
import { type BlockingDrizzleTransaction, drizzleAdapter, type DrizzleTransaction } from "./drizzle.js";
import { knexAdapter, type KnexTransaction } from "./knex.js";
import { kyselyAdapter, type KyselyTransaction } from "./kysely.js";
import { mysql2Adapter, type MysqlConnection } from "./mysql2.js";
import { pgAdapter, type PgClient } from "./pg.js";
import { postgresJsAdapter, type PostgresJsTransaction } from "./postgres-js.js";
import { prismaAdapter, type PrismaTransaction } from "./prisma.js";
import { typeOrmAdapter, type TypeOrmTransaction } from "./typeorm.js";

export type Transaction =
  | Adapter
  | PgClient
  | MysqlConnection
  | SqliteDatabase
  | PostgresJsTransaction
  | PrismaTransaction
  | DrizzleTransaction
  | KnexTransaction
  | TypeOrmTransaction
  | KyselyTransaction;

/** better-sqlite3 answers at once, also under Drizzle, because its transactions cannot span an `await`. */
export type Answer<T, Value> = T extends SqliteDatabase | BlockingDrizzleTransaction | { blocking: true }
  ? Value
  : Promise<Value>;

function ownAdapter(candidate: object): Adapter | undefined {
  return "requireTransaction" in candidate && "dialect" in candidate ? (candidate as Adapter) : undefined;
}

// Prisma comes first, because its client has a property for each of the application's models, whatever their names.
const FINDERS = [
  prismaAdapter,
  ownAdapter,
  pgAdapter,
  mysql2Adapter,
  betterSqlite3Adapter,
  postgresJsAdapter,
  drizzleAdapter,
  knexAdapter,
  typeOrmAdapter,
  kyselyAdapter,
];

function adapterFor(candidate: unknown): Adapter {
  if ((typeof candidate === "object" && candidate !== null) || typeof candidate === "function") {
    for (const find of FINDERS) {
      const adapter = find(candidate);
      if (adapter) return adapter;
    }
  }
  throw new NotInTransaction(
    "this is no transaction of pg, postgres.js, mysql2, better-sqlite3, Prisma, Drizzle, Knex, TypeORM or Kysely on " +
      "PostgreSQL, MySQL or SQLite; pass the one that holds your changes, or an Adapter for it",
  );
}

export function run<T, Value>(transaction: T, start: (adapter: Adapter) => Steps<Value>): Answer<T, Value> {
  let adapter: Adapter;
  try {
    adapter = adapterFor(transaction);
  } catch (error) {
    return Promise.reject(error as Error) as Answer<T, Value>;
  }
  return (adapter.blocking ? runNow(start(adapter)) : runLater(start(adapter))) as Answer<T, Value>;
}
