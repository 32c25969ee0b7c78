// Has pg-transactional-outbox make its table and write three events, of which the second is for later.
const { randomUUID } = require("node:crypto");
const { Client } = require("pg");
const outbox = require("pg-transactional-outbox");

async function main() {
  const client = new Client(process.argv[2]);
  await client.connect();
  await client.query(
    outbox.DatabaseSetup.dropAndCreateTable({ outboxOrInbox: "outbox", schema: "public", table: "outbox" }),
  );
  const store = outbox.initializeMessageStorage(
    { outboxOrInbox: "outbox", settings: { dbSchema: "public", dbTable: "outbox" } },
    outbox.getDisabledLogger(),
  );
  for (const n of [1, 2, 3]) {
    const names = { id: randomUUID(), aggregateType: "order", aggregateId: "42", messageType: "paid" };
    const lockedUntil = n === 2 ? new Date(Date.now() + 3_600_000).toISOString() : undefined;
    await store({ ...names, payload: { n }, metadata: { routing: { key: "a" } }, lockedUntil }, client);
  }
  await client.end();
}

main();
