// Reads a message's fields from CloudEvents attributes, in binary and structured mode.
import type { Fields } from "./message.js";
import { InvalidEvent } from "./model.js";

export function isJson(contentType: string | null): boolean {
  return /^\s*([^;]*[/+]json)?\s*(;|$)/i.test(contentType ?? "");
}

/** The bytes of one member's value in a valid JSON object. Parsing the value and writing it again would round numbers. */
function rawMember(json: Buffer, wanted: string): Buffer | null {
  // One character for each byte, so that positions in the text are positions in the buffer.
  const text = json.toString("latin1");
  let depth = 0;
  let memberStart = 0;
  let valueStart = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      for (at++; text[at] !== '"'; at++) if (text[at] === "\\") at++;
    } else if (character === "{" || character === "[") {
      if (++depth === 1) memberStart = at + 1;
    } else if (depth > 1) {
      if (character === "}" || character === "]") depth--;
    } else if (character === ":") {
      valueStart = at + 1;
    } else if (character === "," || character === "}") {
      if (JSON.parse(text.slice(memberStart, valueStart - 1)) === wanted) return json.subarray(valueStart, at);
      memberStart = at + 1;
    }
  }
  return null;
}

function parseEnvelope(body: Buffer): Record<string, unknown> {
  try {
    const envelope = JSON.parse(body.toString()) as Record<string, unknown>;
    if (typeof envelope.specversion === "string") return envelope;
  } catch {
    // The parser's message would quote the body.
  }
  throw new InvalidEvent("the content type says that the body is a CloudEvents envelope, but it is not one");
}

/** The broker's own fields come first. Attributes fill in what other producers of CloudEvents leave out. */
function filledIn(fields: Fields, attribute: (name: string) => string | null): Fields {
  return {
    ...fields,
    id: fields.id ?? attribute("id"),
    key: fields.key ?? attribute("partitionkey") ?? attribute("subject"),
    type: fields.type ?? attribute("type"),
    contentType: fields.contentType ?? attribute("datacontenttype"),
  };
}

function structured(fields: Fields, body: Buffer, headers: Map<string, string>): Fields {
  const envelope = parseEnvelope(body);
  const attribute = (name: string) => (typeof envelope[name] === "string" ? envelope[name] : null);
  for (const name of ["traceparent", "tracestate"]) {
    const value = attribute(name);
    if (value !== null && !headers.has(name)) headers.set(name, value);
  }
  const [base64, text] = [attribute("data_base64"), attribute("data")];
  let payload: Buffer | null;
  if (base64 !== null) payload = Buffer.from(base64, "base64");
  else if (text !== null && !isJson(attribute("datacontenttype"))) payload = Buffer.from(text);
  else payload = rawMember(body, "data");
  return filledIn({ ...fields, contentType: null, payload }, attribute);
}

function percentDecoded(name: string, value: string): string {
  try {
    return decodeURIComponent(value);
  } catch {
    throw new InvalidEvent(`the header ${name} is not percent-encoded UTF-8`);
  }
}

/** Gives the fields unchanged if the message is no CloudEvent. An envelope's trace context is added to `headers`. */
export function readCloudEvent(fields: Fields, headers: Map<string, string>, prefix: string, percentEncoded: boolean): Fields {
  if (/^\s*application\/cloudevents\+json/i.test(fields.contentType ?? "")) {
    return structured(fields, fields.payload ?? Buffer.alloc(0), headers);
  }
  if (!headers.has(`${prefix}specversion`)) return fields;
  return filledIn(fields, (name) => {
    const value = headers.get(prefix + name) ?? null;
    return value !== null && percentEncoded ? percentDecoded(prefix + name, value) : value;
  });
}
