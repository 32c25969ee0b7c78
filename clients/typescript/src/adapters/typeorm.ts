// TypeORM still counts a transaction as active while its ROLLBACK is on the way, so statements go to the driver under it.
import { type Adapter, type Dialect, notInTransaction, type Parameter, type Row } from "../adapter.js";
import { NotInTransaction } from "../model.js";
import { betterSqlite3Adapter } from "./better-sqlite3.js";
import { mysql2Adapter } from "./mysql2.js";
import { pgAdapter } from "./pg.js";

/** The EntityManager that `dataSource.transaction()` gives, or a QueryRunner after `startTransaction()`. */
export type TypeOrmTransaction = { readonly queryRunner?: object; getRepository: unknown; save: unknown } | { isTransactionActive: boolean };

interface DataSource {
  options: { type: string };
  driver: { databaseConnection?: object };
}

/** A DataSource, an EntityManager or a QueryRunner. */
interface Handle {
  query(sql: string, values: Parameter[]): Promise<Row[]>;
  dataSource?: DataSource;
  /** The name of `dataSource` before TypeORM 1. */
  connection?: DataSource;
  queryRunner?: Handle;
  isTransactionActive?: boolean;
  isReleased?: boolean;
  databaseConnection?: object;
}

const ADVICE =
  "with TypeORM, pass the manager of dataSource.transaction(async (manager) => ...), or a QueryRunner after " +
  "startTransaction(), and await the call";

const DIALECTS: Partial<Record<string, Dialect>> = {
  postgres: "postgresql",
  mysql: "mysql",
  mariadb: "mysql",
  "better-sqlite3": "sqlite",
};

function outsideTransaction(handle: Handle, dialect: Dialect): Adapter {
  return {
    dialect,
    requireTransaction() {
      throw notInTransaction(ADVICE);
    },
    query: (sql, values) => handle.query(sql, values),
    execute: (sql, values) => handle.query(sql, values).then(() => undefined),
  };
}

export function typeOrmAdapter(candidate: object): Adapter | undefined {
  if (!("isTransactionActive" in candidate || ("@instanceof" in candidate && "getRepository" in candidate))) return undefined;
  const handle = candidate as unknown as Handle;
  const source = handle.dataSource ?? handle.connection ?? (candidate as unknown as DataSource);
  const dialect = DIALECTS[source.options.type];
  const runner = handle.queryRunner ?? handle;
  const isOpen = () => runner.isTransactionActive === true && !runner.isReleased;
  if (dialect && !isOpen()) return outsideTransaction(handle, dialect);

  const client = runner.databaseConnection ?? source.driver.databaseConnection ?? {};
  const driver = pgAdapter(client, ADVICE) ?? mysql2Adapter(client, ADVICE) ?? betterSqlite3Adapter(client, ADVICE);
  if (!dialect || !driver) {
    throw new NotInTransaction("TypeORM works on pg, mysql2 and better-sqlite3; pass an Adapter for another driver");
  }
  return {
    ...driver,
    blocking: false,
    requireTransaction() {
      if (!isOpen()) throw notInTransaction(ADVICE);
      return driver.requireTransaction();
    },
  };
}
