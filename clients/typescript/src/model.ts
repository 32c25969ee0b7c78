/** Text, or a whole number, which is stored as its digits. */
export type Identifier = string | number | bigint;

/** An event to write. */
export interface Event {
  topic: string;
  key?: Identifier | null;
  /** Bytes and text are sent as they are, null as no payload, and the rest as JSON. */
  payload: unknown;
  type?: string;
  headers?: Readonly<Record<string, string>>;
  id?: Identifier;
  contentType?: string;
  /** The `version` header, for consumers' version guards. */
  version?: number | bigint;
  /** Locks the key until the transaction ends. */
  serialize?: boolean;
}

/** When a scheduled event is sent: at an instant, or a number of milliseconds after the call by the database's clock. */
export type Due = { at: Date; afterMs?: undefined } | { afterMs: number; at?: undefined };

export type Outcome = "handled" | "duplicate" | "stale";

/** The write would have committed apart from the caller's own changes. */
export class NotInTransaction extends Error {
  override name = "NotInTransaction";
}

/** The event or message cannot be stored as it is. Nothing was written. */
export class InvalidEvent extends Error {
  override name = "InvalidEvent";
}

/** An earlier version of the key has yet to be handled. Do not acknowledge the message. */
export class VersionGap extends Error {
  override name = "VersionGap";
}
