// The view is in the address, as #PIPELINE?NAME=VALUE, so that it survives a reload, Back and being shared.

export const SELECTORS = ["group", "topic", "type", "error", "key", "since", "until"];

export function route() {
  const [pipeline, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { ...Object.fromEntries(new URLSearchParams(query)), pipeline };
}

// The address of the present view with these changes. An empty value is left out.
export function href(changes, base = route()) {
  const { pipeline, ...rest } = { ...base, ...changes };
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value)).toString();
  return `#${pipeline}${query && `?${query}`}`;
}

export function go(changes) {
  location.hash = href(changes);
}

export const selectorsOf = (view) =>
  Object.fromEntries(SELECTORS.filter((name) => view[name]).map((name) => [name, view[name]]));
