// Write outbox events, and handle each of them once, in a transaction that you own. Nothing here opens a
// connection, commits, or rolls back more than its own savepoint.
import { type Answer, run, type Transaction } from "./adapters/index.js";
import * as inbox from "./inbox.js";
import type { Message } from "./message.js";
import type { Due, Event, Identifier, Outcome } from "./model.js";
import * as outbox from "./outbox.js";
import * as scheduled from "./scheduled.js";

export type { Adapter, Dialect, Parameter, Row } from "./adapter.js";
export type { SqliteDatabase } from "./adapters/better-sqlite3.js";
export type { Answer, Transaction } from "./adapters/index.js";
export type { MysqlConnection } from "./adapters/mysql2.js";
export type { PgClient } from "./adapters/pg.js";
export type { HandleOptions } from "./inbox.js";
export { Message, type ReceivedMessage } from "./message.js";
export { type Due, type Event, type Identifier, InvalidEvent, NotInTransaction, type Outcome, VersionGap } from "./model.js";
export { type Serializer, setSerializer } from "./payload.js";
export { setTraceInjector, type TraceInjector } from "./trace.js";

/** Writes the event and gives its id. */
export function publish<T extends Transaction>(transaction: T, event: Event): Answer<T, string> {
  return run(transaction, function* (adapter) {
    return (yield* outbox.publish(adapter, [event]))[0];
  });
}

/** Writes the events in order and gives their ids. If one is invalid, none is written. */
export function publishBatch<T extends Transaction>(transaction: T, events: readonly Event[]): Answer<T, string[]> {
  return run(transaction, (adapter) => outbox.publish(adapter, events));
}

/** Writes an event that is sent no earlier than it is due, and gives its id. */
export function schedule<T extends Transaction>(transaction: T, event: Event, due: Due): Answer<T, string> {
  return run(transaction, (adapter) => scheduled.schedule(adapter, event, due));
}

/**
 * Removes a scheduled event. True means that it is never sent, once this transaction commits. False means that none waits
 * under the id: it has entered the outbox, was cancelled, or never existed.
 */
export function cancel<T extends Transaction>(transaction: T, id: Identifier): Answer<T, boolean> {
  return run(transaction, (adapter) => scheduled.cancel(adapter, id));
}

/** True the first time only. A racing duplicate waits for this transaction to end. */
export function inboxClaim<T extends Transaction>(transaction: T, consumer: string, id: Identifier): Answer<T, boolean> {
  return run(transaction, (adapter) => inbox.claim(adapter, consumer, id));
}

/**
 * Runs the handler unless the consumer has had this message. Acknowledge it only after you commit.
 *
 * The handler is given the transaction to write in. An exception undoes the claim and the handler's writes. With
 * `versioned`, the `version` header must be the key's next: an older one is stale, and a later one throws VersionGap.
 */
export function handleOnce<T extends Transaction>(
  transaction: T,
  consumer: string,
  message: Message,
  handler: (transaction: T) => unknown,
  options: inbox.HandleOptions = {},
): Answer<T, Outcome> {
  return run(transaction, (adapter) =>
    inbox.handleOnce(adapter, transaction, consumer, message, handler as (transaction: unknown) => unknown, options),
  );
}

/**
 * Records a message that was set aside as handled, and raises its key's version to the message's, so that the key's
 * later events pass the version guard.
 */
export function skip<T extends Transaction>(transaction: T, consumer: string, message: Message): Answer<T, undefined> {
  return run(transaction, (adapter) => inbox.skip(adapter, consumer, message));
}
