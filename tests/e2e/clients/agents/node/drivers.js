// Opens each driver for agent.js.
// A library has a `pool` to be refused, and runs a `transaction`, a `savepoint` and `sql`.
import Database from "better-sqlite3";
import mysql from "mysql2/promise";
import pg from "pg";

function withStatements(pool, connection) {
  const between = async (first, body, last, otherwise) => {
    await connection.query(first);
    try {
      await body(connection);
    } catch (error) {
      await connection.query(otherwise);
      throw error;
    }
    await connection.query(last);
  };
  return {
    pool,
    idle: connection,
    sql: (on, text) => on.query(text),
    transaction: (body) => between("BEGIN", body, "COMMIT", "ROLLBACK"),
    savepoint: (_, body) => between("SAVEPOINT own", body, "RELEASE SAVEPOINT own", "ROLLBACK TO SAVEPOINT own"),
  };
}

export async function withPg({ Pool }, { url }) {
  const pool = new Pool({ connectionString: url });
  return withStatements(pool, await pool.connect());
}

export const drivers = {
  pg: (address) => withPg(pg, address),
  async mysql2({ url }) {
    const pool = mysql.createPool(url);
    return withStatements(pool, await pool.getConnection());
  },
  "better-sqlite3"({ path }) {
    const database = new Database(path, { timeout: 30_000 });
    const transaction = (body) => database.transaction(body).immediate(database);
    return {
      blocking: true,
      pool: new Database(path),
      idle: database,
      sql: (on, text) => on.exec(text),
      transaction,
      savepoint: (_, body) => transaction(body),
    };
  },
};
