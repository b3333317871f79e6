import { el, fill } from "./dom.js";
import { duration } from "./format.js";

/** @import { Child, Id } from "./dom.js" */

/** @typedef {{at: number, value: number}} Reading */
/** @typedef {Reading | {at: number, value: null}} Point */

// The time axis widens from the shortest span to the longest as readings gather.
const longestSpan = 600;
const spans = [30, 60, 120, 300, longestSpan];
// Readings further apart than this many seconds are not joined: nobody saw what lay between.
const gap = 6;
const width = 600;
const height = 100;

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 */
function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

export class Chart {
  /** @type {Point[]} */
  #points = [];

  /**
   * The scale reaches at least to least, so that noise does not look like news.
   * @param {Id} id
   * @param {number} least
   * @param {(value: number) => string} format
   */
  constructor(id, least, format) {
    this.id = id;
    this.least = least;
    this.format = format;
  }

  /**
   * add draws a reading, which is null if it is not known.
   * @param {number | null} value
   */
  add(value) {
    const now = Date.now() / 1000;
    this.#points = this.#points.filter((p) => p.at <= now && now - p.at <= longestSpan);
    this.#points.push({ at: now, value });
    this.#draw(now);
  }

  #runs() {
    /** @type {Reading[][]} */
    const runs = [];
    /** @type {Point | undefined} */
    let last;
    for (const point of this.#points) {
      if (point.value !== null) {
        if (!last || last.value === null || point.at - last.at > gap) runs.push([]);
        runs.at(-1)?.push(point);
      }
      last = point;
    }
    return runs;
  }

  /** @param {number} now */
  #draw(now) {
    const span = spans.find((s) => s >= now - this.#points[0].at) ?? longestSpan;
    const peak = Math.max(...this.#points.map((p) => p.value ?? 0));
    const top = roundUp(Math.max(peak, this.least));
    /** @param {Reading} p */
    const x = (p) => (width * (1 - (now - p.at) / span)).toFixed(1);
    /** @param {Reading} p */
    const y = (p) => (height * (1 - p.value / top)).toFixed(1);
    let line = "";
    let area = "";
    for (const run of this.#runs()) {
      const path = `M${run.map((p) => `${x(p)} ${y(p)}`).join("L")}h0`;
      line += path;
      area += `${path}V${height}H${x(run[0])}Z`;
    }
    const label = line ? `Peak in the last ${duration(span)}: ${this.format(peak)}` : "No readings";
    fill(this.id,
      el("div", {}, this.format(top)),
      svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
        svg("title", {}, label),
        svg("path", { class: "grid", d: [0, height / 2, height].map((level) => `M0 ${level}H${width}`).join("") }),
        svg("path", { class: "area", d: area }),
        svg("path", { class: "line", d: line })),
      el("div", { className: "axis" }, el("span", {}, `${duration(span)} ago`), el("span", {}, "now")));
  }
}
