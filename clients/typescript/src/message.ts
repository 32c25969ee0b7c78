// Makes a Message from what a broker's library delivers. Records are recognised by shape, so no library is a dependency.
import { isUtf8 } from "node:buffer";
import { types } from "node:util";

import { readCloudEvent } from "./cloudevents.js";
import { type Identifier, InvalidEvent } from "./model.js";

/** What the inbox needs of a delivered event. */
export interface Message {
  id: Identifier;
  key?: Identifier | null;
  headers?: Readonly<Record<string, string | number | Uint8Array | undefined>>;
}

/** A delivered event in full. A CloudEvents envelope has been taken off. */
export interface ReceivedMessage extends Message {
  id: string;
  topic: string | null;
  key: string | null;
  type: string | null;
  contentType: string | null;
  /** The event's own headers, and any that CloudEvents, the broker or a proxy added. */
  headers: Record<string, string>;
  /** Only Kafka, Redis and structured CloudEvents tell a missing payload from an empty one. */
  payload: Buffer | null;
}

type Body = Uint8Array | ArrayBuffer | string | null;

export interface KafkaRecord {
  topic?: string;
  key?: Body;
  value?: Body;
  /** An object, a Map, or a list of pairs or of objects. */
  headers?: object;
}

export interface RabbitMqDelivery {
  content: Body;
  fields?: { routingKey?: string };
  properties: { messageId?: unknown; type?: unknown; contentType?: unknown; headers?: object };
}

export interface NatsMessage {
  subject?: string;
  data: Body;
  headers?: object;
}

export interface WebhookRequest {
  headers: object;
}

// They describe one request rather than the event, and some are secret.
const HTTP_HEADERS = /^(host|accept|user-agent|content-length|connection|authorization|cookie|(webhook|proxy)-.*)$/;

function isBytes(value: unknown): value is Uint8Array | ArrayBuffer {
  return types.isUint8Array(value) || types.isArrayBuffer(value);
}

function bufferOf(bytes: Uint8Array | ArrayBuffer): Buffer {
  return types.isUint8Array(bytes) ? Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength) : Buffer.from(bytes);
}

/** Libraries give text as strings, bytes or numbers, and a header that may repeat as a list, of which the last counts. */
function textOf(value: unknown): string | null {
  if (value === undefined || value === null) return null;
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return textOf(value.at(-1));
  if (!isBytes(value)) return JSON.stringify(value);
  const bytes = bufferOf(value);
  // Latin-1 keeps different bytes apart, where UTF-8's replacement character could make two ids one.
  return bytes.toString(isUtf8(bytes) ? "utf8" : "latin1");
}

function payloadOf(body: unknown): Buffer | null {
  if (body === undefined || body === null) return null;
  if (typeof body === "string") return Buffer.from(body);
  if (isBytes(body)) return bufferOf(body);
  throw new InvalidEvent("the body must be bytes or text, as it arrived; turn off the parser that has read it");
}

function pairsOf(headers: object | null | undefined): [string, unknown][] {
  if (!headers) return [];
  const items = Symbol.iterator in headers ? [...(headers as Iterable<object>)] : [headers];
  const pairs = items.flatMap((item) => (Array.isArray(item) ? [item as unknown[]] : Object.entries(item)));
  return pairs.map(([name, value]) => [textOf(name) ?? "", value]);
}

/** A record's headers as text, from which a reader takes those that stand for the event's fields. */
class HeaderBag extends Map<string, string> {
  constructor(pairs: [string, unknown][]) {
    super();
    for (const [name, value] of pairs) {
      const text = textOf(value);
      if (text !== null) this.set(name, text);
    }
  }

  take(name: string): string | null {
    const value = this.get(name) ?? null;
    this.delete(name);
    return value;
  }
}

/** A message before its CloudEvents attributes have been read, which may yet give it an id. */
export type Fields = Omit<ReceivedMessage, "id" | "headers"> & { id: string | null };

function assemble(fields: Fields, bag: HeaderBag, cloudEvents: { prefix: string; percentEncoded?: boolean }): ReceivedMessage {
  const { id, ...rest } = readCloudEvent(fields, bag, cloudEvents.prefix, cloudEvents.percentEncoded ?? false);
  if (!id) throw new InvalidEvent("the record has no event id, neither where the relay puts it nor as a CloudEvent");
  bag.delete("created_at");
  return { id, ...rest, headers: Object.fromEntries(bag) };
}

/** Takes what KafkaJS gives to `eachMessage` or its `message`, or a record with node-rdkafka's fields. */
function fromKafka(record: KafkaRecord | { topic?: string; message: KafkaRecord }): ReceivedMessage {
  const { key, value, headers } = "message" in record ? record.message : record;
  const bag = new HeaderBag(pairsOf(headers));
  const named = { id: bag.take("id"), type: bag.take("type"), contentType: bag.take("content-type") };
  return assemble({ ...named, topic: record.topic ?? null, key: textOf(key), payload: payloadOf(value) }, bag, { prefix: "ce_" });
}

/** Takes amqplib's message. */
function fromRabbitMq({ content, fields, properties }: RabbitMqDelivery): ReceivedMessage {
  const bag = new HeaderBag(pairsOf(properties.headers));
  const named = { id: textOf(properties.messageId), type: textOf(properties.type), contentType: textOf(properties.contentType) };
  const topic = fields?.routingKey ?? null;
  return assemble({ ...named, topic, key: bag.take("key"), payload: payloadOf(content) }, bag, { prefix: "ce-" });
}

/** Takes a message of nats.js, from JetStream or a plain subscription. */
function fromNats({ subject, data, headers }: NatsMessage): ReceivedMessage {
  const bag = new HeaderBag(pairsOf(headers).filter(([name]) => !name.startsWith("Nats-")));
  const named = { id: bag.take("id"), key: bag.take("key"), type: bag.take("type"), contentType: bag.take("content-type") };
  return assemble({ ...named, topic: subject ?? null, payload: payloadOf(data) }, bag, { prefix: "ce-", percentEncoded: true });
}

function redisFields(entry: object): [string, unknown][] {
  if (!Array.isArray(entry)) {
    const { message } = entry as { message?: unknown };
    // An event's own header can be named "message" too.
    return typeof message === "object" && message && !isBytes(message) ? redisFields(message) : pairsOf(entry);
  }
  const list: unknown[] = Array.isArray(entry[1]) ? entry[1] : entry;
  return pairsOf(list.flatMap((name, index) => (index % 2 === 0 ? [[name, list[index + 1]]] : [])));
}

/**
 * Takes a stream entry of ioredis or node-redis, or its fields alone. The stream's name becomes the topic.
 * Read entries as buffers unless every payload is text.
 */
function fromRedis(entry: object, stream?: string): ReceivedMessage {
  const pairs = redisFields(entry);
  const payload = payloadOf(pairs.find(([name]) => name === "payload")?.[1]);
  const bag = new HeaderBag(pairs.filter(([name]) => name !== "payload"));
  const named = { id: bag.take("id"), key: bag.take("key"), type: bag.take("type"), contentType: bag.take("content_type") };
  return assemble({ ...named, topic: stream ?? null, payload }, bag, { prefix: "ce_" });
}

// Node and fetch give each byte of a header as one character.
function asSent(value: unknown): unknown {
  return typeof value === "string" && !/[\u0100-\uffff]/.test(value) ? Buffer.from(value, "latin1") : value;
}

/** Takes a request of Node, Express or fetch, and its unparsed body. This does not check the signature. */
function fromWebhook(request: WebhookRequest, body: Body): ReceivedMessage {
  const bag = new HeaderBag(pairsOf(request.headers).map(([name, value]) => [name.toLowerCase(), asSent(value)]));
  const named = { id: bag.take("webhook-id"), key: bag.take("key"), type: bag.take("type"), contentType: bag.take("content-type") };
  for (const name of bag.keys()) if (name === "created-at" || HTTP_HEADERS.test(name)) bag.delete(name);
  const payload = payloadOf(body);
  if (!payload) throw new InvalidEvent("the body is missing; pass the request's bytes as the second argument");
  return assemble({ ...named, topic: bag.take("topic"), payload }, bag, { prefix: "ce-", percentEncoded: true });
}

export const Message = { fromKafka, fromRabbitMq, fromNats, fromRedis, fromWebhook };

export function headerOf(message: Message, name: string): string | undefined {
  return textOf(message.headers?.[name]) ?? undefined;
}
