// Turns a payload into the bytes to store.
import { randomUUID } from "node:crypto";
import { types } from "node:util";

import { wellFormed } from "./fields.js";
import { InvalidEvent } from "./model.js";

export type Serializer = (payload: unknown) => string | Uint8Array;

// JSON.stringify cannot write a bigint, so it writes the digits in a string that starts with this mark.
const BIGINT_MARK = randomUUID();
const MARKED_BIGINT = new RegExp(`"${BIGINT_MARK}(-?[0-9]+)"`, "g");

const WRITTEN_AS_EMPTY = [types.isMap, types.isSet, types.isPromise, types.isAnyArrayBuffer, types.isDataView];

function withoutLoss(this: Record<string, unknown>, name: string, value: unknown): unknown {
  if (typeof value === "bigint") return BIGINT_MARK + String(value);
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`it holds ${String(value)}`);
  if (typeof value !== "object") return value;
  if (value === null && types.isDate(this[name])) throw new RangeError("it holds an invalid date");
  if (WRITTEN_AS_EMPTY.some((is) => is(value))) throw new TypeError(`it holds ${Object.prototype.toString.call(value)}`);
  return value;
}

function toJson(payload: unknown): string {
  const json = JSON.stringify(payload, withoutLoss) as string | undefined;
  if (json === undefined) throw new TypeError(`JSON has no form for this ${typeof payload}`);
  return json.replace(MARKED_BIGINT, "$1");
}

let serializer: Serializer = toJson;

/** Names the function that encodes every payload but bytes, text and null. With `undefined`, that is JSON again. */
export function setSerializer(serialize: Serializer | undefined): void {
  serializer = serialize ?? toJson;
}

function serialized(payload: unknown): string | Uint8Array {
  try {
    const encoded: unknown = serializer(payload);
    if (typeof encoded === "string" || types.isUint8Array(encoded)) return encoded;
    throw new TypeError("the serializer gave neither text nor bytes");
  } catch (cause) {
    throw new InvalidEvent(`the payload cannot be encoded: ${String(cause)}; encode it yourself`, { cause });
  }
}

export function bytesOf(payload: unknown): Buffer | null {
  if (payload === undefined) throw new InvalidEvent("the payload is missing; pass null for an event that has none");
  if (payload === null) return null;
  const encoded = typeof payload === "string" || types.isUint8Array(payload) ? payload : serialized(payload);
  return typeof encoded === "string" ? Buffer.from(wellFormed("payload", encoded)) : Buffer.from(encoded);
}
