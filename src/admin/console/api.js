// The JSON API of docs/api.md. Paths are relative, so a proxy may serve the console under any prefix.

const TIMEOUT_MS = 30_000;
const TOKEN_KEY = "outferry-token";
// The relay reads 16 kB of a request's line and headers.
const MAX_QUERY_LENGTH = 12_000;
// The relay lets four requests at a time wait for the database. A page leaves room for another.
const MAX_QUERIES = 2;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

// The request was certainly not carried out. After any other failure, it may have been.
export class Refusal extends Error {}

async function call(method, path, parameters, { bearer = token.get(), timeoutMs = TIMEOUT_MS, body } = {}) {
  const query = new URLSearchParams(parameters).toString();
  if (query.length > MAX_QUERY_LENGTH) throw new Refusal("the text is too long for the console; use the event's id");
  const response = await fetch(`api/v1/${path}?${query}`, {
    method,
    body,
    headers: bearer ? { Authorization: `Bearer ${bearer}` } : {},
    signal: AbortSignal.timeout(timeoutMs),
  });
  if (response.ok) return response.json();
  if (response.status === 401) token.forget();
  const refusal = await response.json().catch(() => ({}));
  const isCertain = response.status < 500 || (refusal.error && refusal.result !== "unknown");
  throw new (isCertain ? Refusal : Error)(refusal.error ?? `${response.status} ${response.statusText}`);
}

export const get = (path, parameters = {}, options = {}) => call("GET", path, parameters, options);
export const post = (path, parameters, body) => call("POST", path, parameters, { body });

const underWay = new Map();

// get() for a path that uses the pipeline's database. One slow database holds up no other's queries.
export async function ask(path, parameters) {
  if (!underWay.has(parameters.pipeline)) underWay.set(parameters.pipeline, new Set());
  const queries = underWay.get(parameters.pipeline);
  while (queries.size >= MAX_QUERIES) await Promise.race(queries);
  const reply = get(path, parameters);
  const ended = reply.catch(() => null).then(() => queries.delete(ended));
  queries.add(ended);
  return reply;
}
