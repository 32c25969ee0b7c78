import { element, setText } from "./dom.js";
import { duration } from "./format.js";

const MARGIN = { top: 8, right: 5, bottom: 20, left: 46 };
const SPANS_MS = [60_000, 120_000, 300_000, 600_000, 900_000];
const SHORTEST_GAP_MS = 2500;
const ROUND_SECONDS = [1, 2, 4, 10, 20, 40, 60, 120, 240, 600, 1200, 2400, 3600, 7200, 14400, 43200, 86400];

export const LONGEST_SPAN_MS = SPANS_MS.at(-1);

export function roundCount(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return [2, 3, 4, 6, 8, 10].find((step) => step * power >= value && (step * power) % 2 === 0) * power;
}

export const roundSeconds = (value) =>
  ROUND_SECONDS.find((step) => step >= value) ?? roundCount(value / 86400) * 86400;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// Splits the points where samples are missing, so that no line suggests figures that nobody saw.
function unbrokenRuns(points) {
  const steps = points.slice(1).map((point, index) => point.time_ms - points[index].time_ms);
  const usual = [...steps].sort((a, b) => a - b)[Math.floor((steps.length - 1) / 2)];
  const runs = [[points[0]]];
  steps.forEach((step, index) => {
    if (step > Math.max(SHORTEST_GAP_MS, 3 * usual)) runs.push([]);
    runs.at(-1).push(points[index + 1]);
  });
  return runs;
}

// One field of the history over time. The caption shows the newest value, or the one under the pointer.
export class Chart {
  #series;
  #svg;
  #reading = element("output");
  #points = [];
  #now = 0;
  #pointerX = null;

  // series: {title, field, tone, format, formatAxis, round}
  constructor(parent, series) {
    this.#series = series;
    this.#svg = shape("svg", { role: "img", "aria-label": series.title });
    this.#svg.onpointermove = (event) => this.#point(event.clientX - this.#svg.getBoundingClientRect().x);
    this.#svg.onpointerleave = () => this.#point(null);
    this.#reading.ariaLive = "off";
    const caption = element("figcaption", {}, series.title, this.#reading);
    parent.append(element("figure", { className: `card ${series.tone}` }, caption, this.#svg));
    new ResizeObserver(() => this.#draw()).observe(this.#svg);
  }

  show(points, now) {
    this.#points = points;
    this.#now = now;
    this.#draw();
  }

  #point(x) {
    this.#pointerX = x;
    this.#draw();
  }

  #draw() {
    const { field, format, formatAxis, round } = this.#series;
    const points = this.#points;
    const { width, height } = this.#svg.getBoundingClientRect();
    const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
    const span = SPANS_MS.find((ms) => ms >= this.#now - points[0]?.time_ms) ?? LONGEST_SPAN_MS;
    const top = round(Math.max(0, ...points.map((point) => point[field])));
    const x = (point) => right - (Math.max(0, this.#now - point.time_ms) / span) * (right - left);
    const y = (value) => bottom - (value / top) * (bottom - MARGIN.top);

    this.#svg.replaceChildren(
      ...[0, top / 2, top].flatMap((value) => [
        shape("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
        shape("text", { x: left - 8, y: y(value) + 3.5, "text-anchor": "end" }, formatAxis(value)),
      ]),
      shape("text", { x: left, y: height - 4 }, `${duration(span / 1000)} ago`),
      shape("text", { x: right, y: height - 4, "text-anchor": "end" }, "now"),
    );
    if (points.length === 0) return setText(this.#reading, "");

    for (const run of unbrokenRuns(points)) {
      const line = run.map((point) => `${x(point).toFixed(1)},${y(point[field]).toFixed(1)}`).join(" ");
      this.#svg.append(
        shape("polygon", { class: "area", points: `${x(run[0])},${bottom} ${line} ${x(run.at(-1))},${bottom}` }),
        shape("polyline", { class: "line", points: line }),
      );
    }
    const marked = points.find((point) => x(point) >= (this.#pointerX ?? Infinity)) ?? points.at(-1);
    this.#svg.append(shape("circle", { cx: x(marked), cy: y(marked[field]), r: 3 }));
    const when = this.#pointerX === null ? "" : ` at ${new Date(marked.time_ms).toLocaleTimeString()}`;
    setText(this.#reading, format(marked[field]) + when);
  }
}
