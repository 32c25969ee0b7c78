// Claims messages, and keeps each key's version.
import { types } from "node:util";

import type { Adapter } from "./adapter.js";
import { checkedVersion, identifier, isVersion, required } from "./fields.js";
import { headerOf, type Message } from "./message.js";
import { type Identifier, type Outcome, VersionGap } from "./model.js";
import { execute, inSavepoint, NO_ASYNC_HANDLER, query, type Steps } from "./run.js";
import { latestRowsPrefix } from "./snapshot.js";
import { continuing } from "./trace.js";

export interface HandleOptions {
  /** Turns on the version guard. */
  versioned?: boolean;
}

const CLAIM = "INSERT INTO outferry_inbox (consumer, id) VALUES (?, ?)";
const ADD_KEY = "INSERT INTO outferry_inbox_versions (consumer, `key`, version) VALUES (?, ?, 0)";
const OF_KEY = "WHERE consumer = ? AND `key` = ?";

/** One consumer's part of the inbox. */
interface Inbox {
  adapter: Adapter;
  consumer: string;
  /** Goes before each statement on MySQL. */
  prefix: string;
}

function* inboxOf(adapter: Adapter, consumer: string): Steps<Inbox> {
  return { adapter, consumer, prefix: yield* latestRowsPrefix(adapter) };
}

function* insertClaim({ adapter, consumer, prefix }: Inbox, id: string): Steps<boolean> {
  const names = [consumer, id];
  switch (adapter.dialect) {
    case "postgresql":
      return Number((yield* query(adapter, "SELECT outferry.inbox_claim($1, $2::text)::int", names))[0][0]) === 1;
    case "mysql":
      return (yield* execute(adapter, `${prefix}${CLAIM} ON DUPLICATE KEY UPDATE duplicates = duplicates + 1`, names)) === 1;
    case "sqlite":
      return (yield* query(adapter, `${CLAIM} ON CONFLICT DO NOTHING RETURNING 1`, names)).length === 1;
  }
}

/** On MySQL and SQLite: gives the key's last version, and keeps others from changing it. */
function* lockVersion({ adapter, consumer, prefix }: Inbox, key: string): Steps<bigint> {
  // Without FOR UPDATE, MySQL would read from the transaction's snapshot.
  const [otherwise, lock] =
    adapter.dialect === "mysql" ? ["ON DUPLICATE KEY UPDATE version = version", "FOR UPDATE"] : ["ON CONFLICT DO NOTHING", ""];
  yield* execute(adapter, `${prefix}${ADD_KEY} ${otherwise}`, [consumer, key]);
  // As text, which no driver rounds.
  const select = `${prefix}SELECT CAST(version AS CHAR) AS version FROM outferry_inbox_versions ${OF_KEY} ${lock}`;
  return BigInt(String((yield* query(adapter, select, [consumer, key]))[0][0]));
}

function* setVersion({ adapter, consumer, prefix }: Inbox, key: string, version: string): Steps<void> {
  const number = adapter.dialect === "mysql" ? "CAST(CAST(? AS CHAR) AS SIGNED)" : "CAST(? AS INTEGER)";
  yield* execute(adapter, `${prefix}UPDATE outferry_inbox_versions SET version = ${number} ${OF_KEY}`, [version, consumer, key]);
}

/** Gives "next", "stale" or "gap". Only "next" changes the key's version. */
function* advance(inbox: Inbox, key: string, version: string): Steps<unknown> {
  if (inbox.adapter.dialect === "postgresql") {
    const sql = "SELECT outferry.inbox_version($1, $2, $3::text::bigint)";
    return (yield* query(inbox.adapter, sql, [inbox.consumer, key, version]))[0][0];
  }
  const last = yield* lockVersion(inbox, key);
  if (BigInt(version) !== last + 1n) return BigInt(version) <= last ? "stale" : "gap";
  yield* setVersion(inbox, key, version);
  return "next";
}

function* raiseVersion(inbox: Inbox, key: string, version: string): Steps<void> {
  if (inbox.adapter.dialect === "postgresql") {
    const sql = `INSERT INTO outferry.inbox_versions AS known VALUES ($1, $2, $3::text::bigint)
      ON CONFLICT (consumer, key) DO UPDATE SET version = greatest(known.version, excluded.version)`;
    yield* execute(inbox.adapter, sql, [inbox.consumer, key, version]);
  } else if ((yield* lockVersion(inbox, key)) < BigInt(version)) {
    yield* setVersion(inbox, key, version);
  }
}

export function* claim(adapter: Adapter, consumer: string, id: Identifier): Steps<boolean> {
  const checkedId = identifier("id", id);
  // inboxOf asks MySQL a question, which a transaction that has ended would fail with its library's own error.
  if (adapter.dialect === "mysql") yield adapter.requireTransaction();
  const inbox = yield* inboxOf(adapter, required("consumer", consumer));
  yield adapter.requireTransaction();
  return yield* insertClaim(inbox, checkedId);
}

export function* handleOnce(
  adapter: Adapter,
  transaction: unknown,
  consumer: string,
  message: Message,
  handler: (transaction: unknown) => unknown,
  { versioned = false, ...others }: HandleOptions,
): Steps<Outcome> {
  const unknown = Object.keys(others).at(0);
  if (unknown !== undefined) throw new TypeError(`handleOnce has no option ${JSON.stringify(unknown)}; it has only versioned`);
  // Once started, it would go on to write after the transaction has ended.
  if (adapter.blocking && types.isAsyncFunction(handler)) throw new TypeError(NO_ASYNC_HANDLER);
  required("consumer", consumer);
  const id = identifier("id", message.id);
  const guard = versioned && { key: identifier("key", message.key), version: checkedVersion(headerOf(message, "version")) };

  return yield* inSavepoint<Outcome>(adapter, transaction, function* (scoped, scopedTransaction) {
    const inbox = yield* inboxOf(scoped, consumer);
    if (!(yield* insertClaim(inbox, id))) return "duplicate";
    const verdict = guard ? yield* advance(inbox, guard.key, guard.version) : "next";
    if (verdict === "stale") return "stale";
    if (verdict === "gap") {
      throw new VersionGap(`event ${id} comes after a version of its key that ${consumer} has not handled`);
    }
    yield continuing(message, () => handler(scopedTransaction));
    return "handled";
  });
}

export function* skip(adapter: Adapter, consumer: string, message: Message): Steps<undefined> {
  required("consumer", consumer);
  const id = identifier("id", message.id);
  const version = headerOf(message, "version");
  // A message may have been set aside for the very lack of these.
  const guard = (message.key ?? "") !== "" && isVersion(version) && { key: identifier("key", message.key), version };
  yield* inSavepoint(adapter, undefined, function* (scoped) {
    const inbox = yield* inboxOf(scoped, consumer);
    yield* insertClaim(inbox, id);
    if (guard) yield* raiseVersion(inbox, guard.key, guard.version);
  });
  return undefined;
}
