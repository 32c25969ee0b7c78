// Checks events and writes them.
import { randomUUID } from "node:crypto";
import { types } from "node:util";

import type { Adapter, Dialect, Parameter } from "./adapter.js";
import { checkedVersion, digits, identifier, required, text } from "./fields.js";
import { type Event, InvalidEvent } from "./model.js";
import { bytesOf } from "./payload.js";
import { execute, type Steps } from "./run.js";
import { withTrace } from "./trace.js";

const MAX_ROWS = 100;
const MAX_BYTES = 1 << 20;

const FIELDS = ["topic", "key", "payload", "type", "headers", "id", "contentType", "version", "serialize"];
export const ID_COLUMN = 5;

export const COLUMNS = "topic, `key`, payload, type, headers, id, content_type";
export const PLACEHOLDERS = "?, ?, ?, ?, ?, ?, ?";
const INSERT = `INSERT INTO outferry_events (${COLUMNS}) VALUES `;
// The casts start from text, because postgres.js would encode a value again for the parameter's type.
export const ARGUMENTS = "?, ?, ?::bytea, ?, ?::text::jsonb, ?, ?";
const PUBLISH = `(outferry.publish(${ARGUMENTS}, ?::text::boolean))`;
// Most drivers have PostgreSQL plan each statement anew, so the commonest event gets a shorter one.
const PUBLISH_PLAIN = "SELECT outferry.publish($1, $2, $3::bytea, $4, NULL, $5, $6)";

function isRecord(value: unknown): boolean {
  return Object.prototype.toString.call(value) === "[object Object]";
}

// The compiler checks none of this for JavaScript, nor the field names of an event that is not a literal.
export function checkShape(event: Event): void {
  if (!isRecord(event)) throw new InvalidEvent("an event must be an object with a topic and a payload");
  const unknown = Object.keys(event).find((name) => !FIELDS.includes(name));
  if (unknown !== undefined) {
    throw new InvalidEvent(`an event has no field ${JSON.stringify(unknown)}; its fields are ${FIELDS.join(", ")}`);
  }
  if (!isRecord(event.headers ?? {})) throw new InvalidEvent("the headers must be a plain object");
  if (typeof (event.serialize ?? false) !== "boolean") {
    throw new InvalidEvent("serialize must be true or false; setSerializer() names a function that encodes payloads");
  }
}

/** The values for COLUMNS, of an event that has passed checkShape. */
export function valuesOf(event: Event): Parameter[] {
  const headers = withTrace(event.headers ?? {});
  if (event.version !== undefined) headers.version = checkedVersion(String(digits("version", event.version)));
  for (const [name, value] of Object.entries(headers)) text(`header ${text("header name", name)}`, value);
  const contentType = types.isUint8Array(event.payload) ? "application/octet-stream" : "application/json";
  return [
    required("topic", event.topic),
    event.key == null ? null : text("key", digits("key", event.key)),
    bytesOf(event.payload),
    event.type == null ? null : text("type", event.type),
    Object.keys(headers).length > 0 ? JSON.stringify(headers) : null,
    event.id == null ? randomUUID() : identifier("id", event.id),
    text("content type", event.contentType ?? contentType),
  ];
}

function rowOf(dialect: Dialect, event: Event): Parameter[] {
  checkShape(event);
  if (event.serialize && dialect === "mysql") {
    throw new InvalidEvent("MySQL has no lock for serialize; lock or update the aggregate's row first");
  }
  const row = valuesOf(event);
  if (dialect === "postgresql") row.push(String(event.serialize ?? false));
  return row;
}

function* chunks(rows: Parameter[][]): Generator<Parameter[][]> {
  let chunk: Parameter[][] = [];
  let size = 0;
  for (const row of rows) {
    const rowSize = row.reduce((sum, value) => sum + (value?.length ?? 0), 0);
    if (chunk.length === MAX_ROWS || (chunk.length > 0 && size + rowSize > MAX_BYTES)) {
      yield chunk;
      chunk = [];
      size = 0;
    }
    chunk.push(row);
    size += rowSize;
  }
  if (chunk.length > 0) yield chunk;
}

function repeated(row: string, count: number): string {
  return Array<string>(count).fill(row).join(", ");
}

/** Turns each `?` into a placeholder of PostgreSQL. */
export function numbered(sql: string): string {
  let number = 0;
  return sql.replaceAll("?", () => `$${String(++number)}`);
}

function postgresqlCall(rows: Parameter[][]): [string, Parameter[]] {
  const [topic, key, payload, type, headers, id, contentType, serialize] = rows[0];
  if (rows.length === 1 && headers === null && serialize === "false") {
    return [PUBLISH_PLAIN, [topic, key, payload, type, id, contentType]];
  }
  return [numbered(`VALUES ${repeated(PUBLISH, rows.length)}`), rows.flat()];
}

export function* publish(adapter: Adapter, events: readonly Event[]): Steps<string[]> {
  const rows = events.map((event) => rowOf(adapter.dialect, event));
  for (const chunk of chunks(rows)) {
    // Before every statement, since a caller that forgot to await may have committed meanwhile.
    yield adapter.requireTransaction();
    if (adapter.dialect !== "postgresql") {
      yield* execute(adapter, INSERT + repeated(`(${PLACEHOLDERS})`, chunk.length), chunk.flat());
    } else {
      yield adapter.query(...postgresqlCall(chunk));
    }
  }
  return rows.map((row) => row[ID_COLUMN] as string);
}
