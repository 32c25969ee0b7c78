// Turns an instant or a delay into SQL for a due time, rounded up to what the database stores. Values are bound as text,
// because libraries convert a Date by the session's or the process's time zone.
import { types } from "node:util";

import type { Dialect } from "./adapter.js";
import { type Due, InvalidEvent } from "./model.js";

/** An expression with one `?`, and the value for it. */
type Expression = [sql: string, value: string];

const LATEST_MS = Date.UTC(9999, 11, 31, 23, 59, 59, 999);
const MAX_DELAY_MS = 36_525 * 86_400_000;

function instant(dialect: Dialect, at: unknown): Expression {
  if (!types.isDate(at)) throw new InvalidEvent("at must be a Date; make one only from text that names its time zone");
  if (Number.isNaN(at.getTime())) throw new InvalidEvent("at is an invalid Date");
  if (at.getTime() < 0 || at.getTime() > LATEST_MS) throw new InvalidEvent("the due time must be in the years 1970 to 9999");
  // A subclass, such as that of @date-fns/tz, may write itself in another zone.
  const utc = new Date(at.getTime()).toISOString();
  switch (dialect) {
    case "postgresql":
      return ["?::text::timestamptz", utc];
    case "mysql":
      return ["CAST(? AS CHAR)", utc.replace("T", " ").replace("Z", "")];
    case "sqlite":
      return ["?", utc];
  }
}

function delay(dialect: Dialect, afterMs: unknown): Expression {
  if (typeof afterMs !== "number" || !Number.isFinite(afterMs)) throw new InvalidEvent("afterMs must be a finite number");
  if (afterMs > MAX_DELAY_MS) throw new InvalidEvent("the delay must be at most 100 years");
  const delayMs = Math.max(afterMs, 0);
  const microseconds = String(Math.ceil(delayMs * 1000));
  switch (dialect) {
    case "postgresql":
      // now() is the start of the transaction, which would shorten the delay.
      return ["clock_timestamp() + ?::text::bigint * interval '1 microsecond'", microseconds];
    case "mysql":
      return ["UTC_TIMESTAMP(6) + INTERVAL CAST(CAST(? AS CHAR) AS SIGNED) MICROSECOND", microseconds];
    case "sqlite":
      // SQLite's clock drops the fraction of a millisecond, so one more makes up for it.
      return ["strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ?)", `+${((Math.ceil(delayMs) + 1) / 1000).toFixed(3)} seconds`];
  }
}

export function dueExpression(dialect: Dialect, due: Due): Expression {
  // The compiler checks none of this for JavaScript.
  const given = Object.entries<unknown>({ ...due }).filter(([, value]) => value !== undefined);
  const [name, value] = given.length === 1 ? given[0] : [];
  if (name === "at") return instant(dialect, value);
  if (name === "afterMs") return delay(dialect, value);
  throw new InvalidEvent("give the due time as either { at: Date } or { afterMs: number }");
}
