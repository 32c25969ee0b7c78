// Helpers for an application's tests. They take a pool or an ORM's main object, as well as a transaction.
import type { Adapter, Dialect } from "./adapter.js";
import { type Answer, run } from "./adapters/index.js";
import { isJson } from "./cloudevents.js";
import type { ReceivedMessage } from "./message.js";
import { execute, query, type Steps } from "./run.js";

export interface PublishedEvent extends ReceivedMessage {
  topic: string;
  /** The parsed payload, or undefined if that is not JSON. */
  json: unknown;
}

const COLUMNS = ["id", "topic", "key", "type", "content_type", "headers", "payload"];

// Gives a row if the database has the table of scheduled events, which the schema of release 0.1.0 lacks.
const FIND_SCHEDULED = {
  postgresql: "SELECT 1 WHERE to_regclass('outferry.scheduled') IS NOT NULL",
  mysql: "SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = 'outferry_scheduled'",
  sqlite: "SELECT 1 FROM sqlite_master WHERE name = 'outferry_scheduled'",
};

function table(dialect: Dialect, name: string): string {
  return dialect === "postgresql" ? `outferry.${name}` : `outferry_${name}`;
}

// Hexadecimal text is the one form that every library reads alike.
function asHex(dialect: Dialect, name: string): string {
  if (dialect !== "postgresql") return `CASE WHEN e.${name} IS NOT NULL THEN hex(e.${name}) END`;
  return name === "payload" ? "encode(payload, 'hex')" : `encode(convert_to(e.${name}::text, 'UTF8'), 'hex')`;
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function eventOf(row: unknown[]): PublishedEvent {
  const values = (row as (string | null)[]).map((hex) => (hex === null ? null : Buffer.from(hex, "hex")));
  const [id, topic, key, type, contentType, headers] = values.map((bytes) => bytes?.toString() ?? null);
  const payload = values[COLUMNS.indexOf("payload")];
  return {
    id: id ?? "",
    topic: topic ?? "",
    key,
    type,
    contentType,
    headers: (parsed(headers ?? "") ?? {}) as Record<string, string>,
    payload,
    json: payload && isJson(contentType) ? parsed(payload.toString()) : undefined,
  };
}

function* read(adapter: Adapter): Steps<PublishedEvent[]> {
  const columns = COLUMNS.map((name, index) => `${asHex(adapter.dialect, name)} AS c${String(index)}`);
  return (yield* query(adapter, `SELECT ${columns.join(", ")} FROM ${table(adapter.dialect, "events")} e ORDER BY seq`)).map(eventOf);
}

/** The outbox's events in the order of writing, or those of one topic. A transaction also sees its uncommitted ones. */
export function published<T extends object>(database: T, topic?: string): Answer<T, PublishedEvent[]> {
  return run(database, function* (adapter) {
    return (yield* read(adapter)).filter((event) => topic === undefined || event.topic === topic);
  });
}

/** Deletes every event, scheduled ones included. With `inbox`, also the claims and versions, so that messages can be handled again. */
export function clear<T extends object>(database: T, { inbox = false }: { inbox?: boolean } = {}): Answer<T, undefined> {
  return run(database, function* (adapter) {
    const names = inbox ? ["events", "inbox", "inbox_versions"] : ["events"];
    if ((yield* query(adapter, FIND_SCHEDULED[adapter.dialect])).length > 0) names.push("scheduled");
    for (const name of names) {
      yield* execute(adapter, `DELETE FROM ${table(adapter.dialect, name)}`);
    }
    return undefined;
  });
}
