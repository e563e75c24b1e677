// A log of any length. Only the visible lines are elements, and only pages near them are held.

import { call, notify, repeat } from "api";
import { fill, h } from "dom";
import { clock } from "format";

const LINE_PX = 18;
const PAGE_LINES = 200;
const KEPT_PAGES = 30;
const TERMINAL = ["#111", "#c62626", "#3fb950", "#e5c01e", "#2457c5", "#9333b8", "#3cc3d3", "#f2f2f2"];
const TALLEST_PX = 8_000_000; // browsers cannot scroll much further, so a longer log is mapped onto this

function span([text, style]) {
  // The theme's colours are made for its own background, so text on another takes a terminal's.
  const named = (number) => (style.bg === undefined ? `var(--ansi-${number})` : TERMINAL[number % 8]);
  const colour = (value) => (typeof value === "number" ? named(value) : value);
  const plain = typeof style.bg === "number" ? TERMINAL[[2, 3, 6, 7].includes(style.bg % 8) ? 0 : 7] : "";
  const [color, background] = [colour(style.fg) ?? plain, colour(style.bg) ?? ""];
  const attributes = Object.keys(style).filter((name) => name !== "fg" && name !== "bg");
  return h("span", { class: attributes.join(" "), style: { color, background } }, text);
}

export class Log {
  #pages = new Map();
  #loading = new Set();
  #total = 0;

  constructor(job, target, signal) {
    Object.assign(this, { job, target, signal, isFollowing: !target });
    this.rows = h("div", { class: "rows" });
    this.spacer = h("div", { class: "spacer" }, this.rows);
    this.scroller = h("div", { class: "log", tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Output" }, this.spacer);
    this.scroller.addEventListener("scroll", () => this.#onScroll());
    this.scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.position = h("span");
    this.follow = h("button", { type: "button", onclick: () => this.#goTo(Infinity) }, "Jump to the end");
    this.element = h("div", { class: "log-pane" }, this.scroller, h("footer", {}, this.position, this.follow));
    addEventListener("resize", () => this.#draw(), { signal });
    repeat(() => this.#refresh(), 500, signal);
  }

  get #visible() {
    return Math.max(1, Math.floor(this.scroller.clientHeight / LINE_PX));
  }

  get #range() {
    return { pixels: this.scroller.scrollHeight - this.scroller.clientHeight, lines: Math.max(0, this.#total - this.#visible) };
  }

  async #refresh() {
    const job = await call(`jobs/${this.job}`);
    const signature = `${job.lines} ${job.attempt} ${job.state}`;
    if (signature === this.signature && !job.live && !job.leftovers) return;
    const last = Math.floor(job.lines / PAGE_LINES);
    for (const [index, page] of this.#pages) if (!page.isFinal && index !== last) this.#pages.delete(index);
    this.ended = job.lines;
    const page = await this.#load(last);
    this.#total = Math.max(job.lines, ...page.lines.keys());
    this.spacer.style.height = `${Math.min(this.#total * LINE_PX, TALLEST_PX)}px`;
    const isFirst = !this.signature;
    this.signature = signature;
    if (this.isFollowing) this.#goTo(Infinity);
    else if (isFirst) this.#goTo(this.target - Math.floor(this.#visible / 2));
    else if (this.#total * LINE_PX > TALLEST_PX) this.#goTo(this.first);
    else this.#draw();
  }

  async #load(index) {
    const isFinal = (index + 1) * PAGE_LINES <= this.ended;
    const lines = await call(`jobs/${this.job}/lines`, { from: index * PAGE_LINES + 1 }, { signal: this.signal });
    const own = lines.filter((line) => line.line <= (index + 1) * PAGE_LINES);
    const page = { isFinal, lines: new Map(own.map((line) => [line.line, line])) };
    this.#pages.delete(index);
    this.#pages.set(index, page);
    if (this.#pages.size > KEPT_PAGES) this.#pages.delete(this.#pages.keys().next().value);
    return page;
  }

  // Two at a time, so that dragging the scroll bar does not queue a request for every page that it passes.
  #request(index) {
    if (this.#pages.has(index) || this.#loading.has(index) || this.#loading.size >= 2) return;
    this.#loading.add(index);
    this.#load(index).then(
      () => this.#loading.delete(index) && this.#draw(),
      (error) => this.#loading.delete(index) && !this.signal.aborted && notify(error.message),
    );
  }

  #goTo(line) {
    const { pixels, lines } = this.#range;
    this.first = Math.max(1, Math.min(line, lines + 1));
    this.isFollowing = line === Infinity;
    this.scroller.scrollTop = lines ? (pixels * (this.first - 1)) / lines : 0;
    this.placedAt = this.scroller.scrollTop;
    this.#draw();
  }

  #onScroll() {
    const top = this.scroller.scrollTop;
    if (top === this.placedAt) return;
    const { pixels, lines } = this.#range;
    this.placedAt = top;
    this.first = 1 + (pixels ? Math.round((lines * top) / pixels) : 0);
    this.isFollowing = top >= pixels - 1;
    this.#draw();
  }

  #onKey(event) {
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -this.#visible, PageDown: this.#visible, Home: -Infinity, End: Infinity };
    if (!(event.key in steps)) return;
    event.preventDefault();
    this.#goTo(this.first + steps[event.key]);
  }

  #draw() {
    const last = Math.min(this.#total, this.first + this.#visible - 1);
    const numbers = Array.from({ length: Math.max(0, last - this.first + 1) }, (_, index) => this.first + index);
    this.rows.style.setProperty("--digits", String(this.#total).length);
    fill(this.rows, this.#total ? numbers.map((number) => this.#row(number)) : h("p", { class: "empty" }, "No output yet."));
    for (const near of [this.first - PAGE_LINES / 2, last + PAGE_LINES / 2]) {
      if (near >= 1 && near <= this.#total) this.#request(Math.floor((near - 1) / PAGE_LINES));
    }
    const [from, to, total] = [this.first, last, this.#total].map((number) => number?.toLocaleString());
    this.position.textContent = this.#total ? `Lines ${from} to ${to} of ${total}` : "";
    this.follow.hidden = this.isFollowing;
  }

  #row(number) {
    const index = Math.floor((number - 1) / PAGE_LINES);
    this.#request(index);
    const page = this.#pages.get(index);
    const line = page?.lines.get(number);
    const text = line ? (line.styles?.map(span) ?? line.text) : page && h("i", {}, "no longer stored");
    const classes = `row ${line?.stream ?? ""} ${number === this.target ? "target" : ""}`;
    const gutter = h("span", { class: "number", title: line && clock(line.time) }, String(number));
    return h("div", { class: classes, "data-key": number }, gutter, h("span", { class: "text" }, text));
  }
}
