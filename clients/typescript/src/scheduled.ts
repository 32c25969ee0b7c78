// Schedules events and cancels them.
import type { Adapter } from "./adapter.js";
import { dueExpression } from "./due.js";
import { identifier } from "./fields.js";
import { type Due, type Event, type Identifier, InvalidEvent } from "./model.js";
import { ARGUMENTS, checkShape, COLUMNS, ID_COLUMN, numbered, PLACEHOLDERS, valuesOf } from "./outbox.js";
import { execute, query, type Steps } from "./run.js";
import { latestRowsPrefix } from "./snapshot.js";

const DELETE = "DELETE FROM outferry_scheduled WHERE id = ?";

export function* schedule(adapter: Adapter, event: Event, due: Due): Steps<string> {
  checkShape(event);
  if (event.serialize) throw new InvalidEvent("a scheduled event cannot have serialize; it joins its key's order when it is due");
  const [dueAt, dueValue] = dueExpression(adapter.dialect, due);
  const row = valuesOf(event);
  const values = [dueValue, ...row];
  yield adapter.requireTransaction();
  if (adapter.dialect === "postgresql") {
    yield adapter.query(numbered(`SELECT outferry.schedule(${dueAt}, ${ARGUMENTS})`), values);
  } else {
    yield* execute(adapter, `INSERT INTO outferry_scheduled (due_at, ${COLUMNS}) VALUES (${dueAt}, ${PLACEHOLDERS})`, values);
  }
  return row[ID_COLUMN] as string;
}

export function* cancel(adapter: Adapter, id: Identifier): Steps<boolean> {
  const values = [identifier("id", id)];
  // latestRowsPrefix asks MySQL a question, which a transaction that has ended would fail with its library's own error.
  if (adapter.dialect === "mysql") yield adapter.requireTransaction();
  const prefix = yield* latestRowsPrefix(adapter);
  yield adapter.requireTransaction();
  switch (adapter.dialect) {
    case "postgresql":
      return Number((yield* query(adapter, "SELECT outferry.cancel($1::text)::int", values))[0][0]) === 1;
    case "mysql":
      return (yield* execute(adapter, prefix + DELETE, values)) === 1;
    case "sqlite":
      // An adapter has to count affected rows only on MySQL.
      return (yield* query(adapter, `${DELETE} RETURNING 1`, values)).length === 1;
  }
}
