// Every string becomes a text node. Nothing in the console parses HTML, and the page's policy forbids it.

export const byId = (id) => document.getElementById(id);

// Children that are null or false are left out. The property `key` tells patch() which node is which.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

// Leaves an unchanged text alone, so that a selection in it survives a refresh.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setBanner(node, text) {
  node.hidden = !text;
  setText(node, text ?? "");
}

function update(node, wanted) {
  if (node.nodeName === "#text") return setText(node, wanted.textContent);
  for (const { name } of [...node.attributes]) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  node.onclick = wanted.onclick;
  patch(node, ...wanted.childNodes);
}

// Gives the parent these children by changing the nodes that it has, which keep their focus, selection and scroll.
export function patch(parent, ...children) {
  const kindOf = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const unused = new Map();
  for (const node of parent.childNodes) unused.set(kindOf(node), [...(unused.get(kindOf(node)) ?? []), node]);
  const kept = children.filter(Boolean).map((wanted) => {
    const node = unused.get(kindOf(wanted))?.shift();
    if (node) update(node, wanted);
    return node ?? wanted;
  });
  for (const node of [...unused.values()].flat()) {
    // The keyboard must not land on the next row's button, nor lose its place in the page.
    if (node.contains(document.activeElement)) parent.closest("section")?.focus({ preventScroll: true });
    node.remove();
  }
  kept.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

export const pill = (label, tone) => element("span", { className: `pill ${tone}` }, label);
export const note = (...children) => element("p", { className: "note" }, ...children);
export const muted = (...children) => element("p", { className: "muted" }, ...children);
export const link = (href, ...children) => element("a", { href }, ...children);
export const buttons = (...children) => element("div", { className: "actions" }, ...children);

// The second click of a double click is ignored, since by then the button may mean something else.
export const once = (onclick) => (click) => click.detail > 1 || onclick();
export const button = (label, onclick, properties = {}) =>
  element("button", { type: "button", onclick: once(onclick), ...properties }, label);

// Each row is {key, cells}. On a narrow screen a row becomes a block, in which each cell shows its heading.
export function table(headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  const cell = (content, column) => {
    const made = element("td", {}, element("div", {}, content));
    made.dataset.heading = headings[column];
    return made;
  };
  const body = rows.map(({ key, cells, className = "" }) => element("tr", { key, className }, ...cells.map(cell)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

// What a Query has: `show(data)`, under a warning if that is no longer current.
export function answer({ data, error, readAt }, show) {
  const since = data ? ` This is from ${readAt.toLocaleTimeString()}.` : "";
  return [
    error && element("p", { key: "error", className: "note error" }, `This cannot be read now: ${error}.${since}`),
    data ? element("div", { className: error ? "old" : "" }, ...show(data)) : !error && note("Loading…"),
  ];
}
