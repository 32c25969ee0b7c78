// Checks of the fields of events and messages. Each throws InvalidEvent, and none repeats a value in its message.
import { InvalidEvent } from "./model.js";

/** UTF-8 cannot hold half of a surrogate pair, and replacing it could make two ids one. */
export function wellFormed(name: string, value: string): string {
  if (/\p{Surrogate}/u.test(value)) throw new InvalidEvent(`the ${name} holds half of a surrogate pair`);
  return value;
}

export function text(name: string, value: unknown): string {
  if (typeof value !== "string" || value.includes("\0")) {
    throw new InvalidEvent(`the ${name} must be text without NUL characters`);
  }
  return wellFormed(name, value);
}

export function required(name: string, value: unknown): string {
  if (value === undefined || value === null || value === "") throw new InvalidEvent(`the ${name} is missing`);
  return text(name, value);
}

/** Gives a whole number as its digits, and anything but a number as it is. */
export function digits(name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isSafeInteger(value)) {
    throw new InvalidEvent(`the ${name} is a number that is not whole, or may have been rounded; pass text or a bigint`);
  }
  return typeof value === "number" || typeof value === "bigint" ? String(value) : value;
}

export function identifier(name: string, value: unknown): string {
  return required(name, digits(name, value));
}

export function isVersion(version: string | undefined): version is string {
  return /^[1-9][0-9]{0,17}$/.test(version ?? "");
}

export function checkedVersion(version: string | undefined): string {
  if (!isVersion(version)) throw new InvalidEvent("the version header must be a whole number, counting from 1");
  return version;
}
