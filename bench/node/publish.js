// `publish.js URL COUNT` writes COUNT events with raw SQL and COUNT with the client, and prints both times.
// They take turns, so that a slow spell of the machine falls on both, in one transaction,
// so that no commit hides the call.
import { publish } from "outferry";
import pg from "pg";

const TURN = 100;
const payload = `{"note": "${"x".repeat(256)}"}`;
const client = new pg.Client(process.argv[2]);
const ways = [
  (key) => client.query("SELECT outferry.publish($1, $2, $3::text, type => $4)", ["orders", key, payload, "made"]),
  (key) => publish(client, { topic: "orders", key, payload, type: "made" }),
];
const seconds = [0, 0];

await client.connect();
await client.query("BEGIN");
for (let left = Number(process.argv[3]); left > 0; left -= TURN) {
  for (const [way, write] of ways.entries()) {
    const started = performance.now();
    for (let number = 0; number < Math.min(TURN, left); number++) await write(`key-${number}`);
    seconds[way] += (performance.now() - started) / 1000;
  }
}
await client.query("COMMIT");
await client.end();
console.log(...seconds);
