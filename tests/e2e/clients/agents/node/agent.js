// Runs the shared cases' steps through the TypeScript client: one JSON command a line in, one reply out.
// Most libraries run a transaction as a function, so the steps after BEGIN are read from inside one.
import { openSync, readSync, writeSync } from "node:fs";

import * as outferry from "outferry";
import * as testing from "outferry/testing";

import { drivers } from "./drivers.js";

const [name, address] = [process.argv[2], JSON.parse(process.argv[3])];
const open = drivers[name] ?? (await import("./frameworks.js")).frameworks[name];
const library = await open(address);
const ROLLBACK = new Error("rolled back");

// The steps are generators, so that blocking and asynchronous libraries share them.
function runNow(steps) {
  let step = steps.next();
  while (!step.done) step = steps.next(step.value);
  return step.value;
}

async function runLater(steps) {
  let step = steps.next();
  while (!step.done) {
    step = await Promise.resolve(step.value).then((value) => steps.next(value), (error) => steps.throw(error));
  }
  return step.value;
}

const run = library.blocking ? runNow : runLater;

// Opened anew, because on Node.js 18 importing a library can make descriptor 0 non-blocking.
const input = openSync("/dev/stdin", "r");

function readStep() {
  const chunks = [];
  while (chunks.at(-1)?.at(-1) !== "\n".charCodeAt(0)) {
    const buffer = Buffer.alloc(1 << 16);
    const length = readSync(input, buffer);
    if (length === 0) process.exit();
    chunks.push(buffer.subarray(0, length));
  }
  return JSON.parse(Buffer.concat(chunks));
}

const answer = (reply) => writeSync(1, `${JSON.stringify(reply)}\n`);

function event({ payload_hex: hex, content_type: contentType, ...fields }) {
  return { ...fields, contentType, payload: hex === undefined ? (fields.payload ?? null) : Buffer.from(hex, "hex") };
}

function due({ at, after }) {
  const [seconds, nanoseconds] = at ?? after;
  const milliseconds = seconds * 1000 + nanoseconds / 1e6;
  return at ? { at: new Date(milliseconds) } : { afterMs: milliseconds };
}

function* performAll(steps, transaction) {
  for (const step of steps) yield* perform(step, transaction);
}

function* perform(step, transaction) {
  const on = step.on === "pool" ? library.pool : transaction;
  if (step.sql) return void (yield library.sql(on, step.sql));
  if (step.publish) return yield outferry.publish(on, event(step.publish));
  if (step.batch) return yield outferry.publishBatch(on, step.batch.map(event));
  if (step.schedule) return yield outferry.schedule(on, event(step.schedule), due(step));
  if (step.unschedule !== undefined) return yield outferry.cancel(on, step.unschedule);
  if (step.claim !== undefined) return yield outferry.inboxClaim(on, step.consumer, step.claim);
  if (step.skip) return yield outferry.skip(on, step.consumer, step.skip);
  if (step.inject) return outferry.setTraceInjector((headers) => Object.assign(headers, step.inject));
  if (step.savepoint) return yield library.savepoint(on, (inner) => run(performAll(step.savepoint, inner)));
  if (step.clear) return yield testing.clear(on, step.clear);
  if (step.published !== undefined) {
    const events = yield testing.published(on, step.published ?? undefined);
    return events.map((each) => ({ ...each, payload: each.payload?.toString("hex") ?? null }));
  }
  if (step.change) {
    yield library.sql(on, `UPDATE aggregates SET state = '${step.change}' WHERE id = 1`);
    return yield* performAll(step.then, on);
  }
  if (!step.handle) throw new Error(step.throw);
  const handler = (inner) => run(performAll(step.handler, inner));
  return yield outferry.handleOnce(on, step.consumer, step.handle, handler, { versioned: step.versioned });
}

function* answerWith(work) {
  try {
    answer({ result: (yield* work) ?? null });
  } catch (error) {
    const known = [outferry.NotInTransaction, outferry.InvalidEvent, outferry.VersionGap];
    answer({ error: known.find((kind) => error instanceof kind)?.name ?? "other", message: String(error) });
  }
}

// Outside a transaction, steps get the last one, which has ended.
let last = library.idle ?? library.pool;

function* serveTransaction(transaction) {
  last = transaction;
  answer({ result: null });
  for (let step = readStep(); step.sql !== "COMMIT"; step = readStep()) {
    if (step.sql === "ROLLBACK") throw ROLLBACK;
    yield* answerWith(perform(step, transaction));
  }
}

function* begin() {
  try {
    yield library.transaction((transaction) => run(serveTransaction(transaction)));
  } catch (error) {
    if (error !== ROLLBACK) throw error;
  }
}

function* serve() {
  for (;;) {
    const step = readStep();
    if (step.sql === "ROLLBACK") answer({ result: null });
    else yield* answerWith(step.sql === "BEGIN" ? begin() : perform(step, last));
  }
}

await run(serve());
