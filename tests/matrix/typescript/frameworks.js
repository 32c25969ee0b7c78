// Opens each further library for the agent in tests/e2e/clients/agents/node, whose drivers.js describes the result.
import Database from "better-sqlite3";
import mysql from "mysql2/promise";
import pg from "pg";

import { withPg } from "./drivers.js";

const kindOf = ({ url }) => url?.split(":")[0] ?? "sqlite";
const sqliteAt = (path) => new Database(path, { timeout: 30_000 });

async function postgresJs(name, { url }) {
  const sql = (await import(name)).default(url, { onnotice() {} });
  return {
    pool: sql,
    sql: (on, text) => on.unsafe(text),
    transaction: (body) => sql.begin(body),
    savepoint: (on, body) => on.savepoint(body),
  };
}

async function prisma(address) {
  const kind = kindOf(address);
  const { PrismaClient } = await import(`./prisma-${kind}/index.js`);
  const adapters = {
    postgres: async () => new (await import("@prisma/adapter-pg")).PrismaPg({ connectionString: address.url }),
    mysql: async () => new (await import("@prisma/adapter-mariadb")).PrismaMariaDb(address.login),
    sqlite: async () =>
      new (await import("@prisma/adapter-better-sqlite3")).PrismaBetterSqlite3({ url: `file:${address.path}` }),
  };
  const client = new PrismaClient({ adapter: await adapters[kind]() });
  return {
    pool: client,
    sql: (on, text) => on.$executeRawUnsafe(text),
    transaction: (body) => client.$transaction(body, { timeout: 120_000 }),
    savepoint: (on, body) => on.$transaction(body),
  };
}

async function drizzle(module, client) {
  const { sql } = await import("drizzle-orm");
  const database = (await import(`drizzle-orm/${module}`)).drizzle({ client });
  const blocking = module === "better-sqlite3";
  return {
    blocking,
    pool: database,
    sql: (on, text) => (blocking ? on.run(sql.raw(text)) : on.execute(sql.raw(text))),
    transaction: (body) => database.transaction(body, blocking ? { behavior: "immediate" } : undefined),
    savepoint: (on, body) => on.transaction(body),
  };
}

async function knex(address) {
  const client = { postgres: "pg", mysql: "mysql2", sqlite: "better-sqlite3" }[kindOf(address)];
  const connection = address.url ?? { filename: address.path };
  const database = (await import("knex")).default({ client, connection, useNullAsDefault: true });
  return {
    pool: database,
    sql: (on, text) => on.raw(text),
    transaction: (body) => database.transaction(body),
    savepoint: (on, body) => on.transaction(body),
  };
}

async function typeorm(address) {
  const { DataSource } = await import("typeorm");
  const type = { postgres: "postgres", mysql: "mysql", sqlite: "better-sqlite3" }[kindOf(address)];
  const source = await new DataSource({ type, url: address.url, database: address.path }).initialize();
  return {
    pool: source,
    sql: (on, text) => on.query(text),
    transaction: (body) => source.transaction(body),
    savepoint: (on, body) => on.transaction(body),
  };
}

async function kysely(address) {
  const { Kysely, MysqlDialect, PostgresDialect, SqliteDialect, sql } = await import("kysely");
  const dialects = {
    postgres: () => new PostgresDialect({ pool: new pg.Pool({ connectionString: address.url }) }),
    mysql: () => new MysqlDialect({ pool: mysql.createPool(address.url).pool }),
    sqlite: () => new SqliteDialect({ database: sqliteAt(address.path) }),
  };
  const database = new Kysely({ dialect: dialects[kindOf(address)]() });
  const execute = (on, text) => sql.raw(text).execute(on);
  return {
    pool: database,
    sql: execute,
    transaction: (body) => database.transaction().execute(body),
    async savepoint(on, body) {
      await execute(on, "SAVEPOINT own");
      try {
        await body(on);
      } catch (error) {
        await execute(on, "ROLLBACK TO SAVEPOINT own");
        throw error;
      }
    },
  };
}

export const frameworks = {
  "pg-8.16": async (address) => withPg((await import("pg-8.16")).default, address),
  "postgres.js": (address) => postgresJs("postgres", address),
  "postgres.js-3": (address) => postgresJs("postgres-3", address),
  prisma,
  drizzle: (address) =>
    ({
      postgres: () => drizzle("node-postgres", new pg.Pool({ connectionString: address.url })),
      mysql: () => drizzle("mysql2", mysql.createPool(address.url)),
      sqlite: () => drizzle("better-sqlite3", sqliteAt(address.path)),
    })[kindOf(address)](),
  "drizzle-postgres.js": async ({ url }) => drizzle("postgres-js", (await import("postgres")).default(url)),
  knex,
  typeorm,
  kysely,
};
