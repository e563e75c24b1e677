// The stretch of a log that the page holds. It grows at either end, and a log may be of any length.

import { get, jobPath } from "../server/api.js";

const KEPT_LINES = 1500;

export class LogWindow {
  /** It is replaced, never changed. @type {Line[]} */
  lines = [];
  /** The lines that may be shown, which are one attempt's or all. */
  bounds = { first: 1, last: Infinity };
  hasStart = false;
  hasEnd = false;
  /** How many of the job's lines had ended at the last look. Those beyond may still change. */
  ended = 0;

  #job;
  #search;

  /** @param {string} job @param {Arguments} search The pattern whose matches are marked. */
  constructor(job, search) {
    this.#job = job;
    this.#search = search;
  }

  /** Hold the lines around one. @param {number} line @param {AbortSignal} signal @param {() => boolean} isStillWanted */
  async openAt(line, signal, isStillWanted) {
    const from = Math.max(this.bounds.first, Math.min(line, this.bounds.last));
    const [before, after] = await Promise.all([this.#read({ before: from }, signal), this.#read({ from }, signal)]);
    if (!isStillWanted()) return;
    this.lines = [];
    this.#append(after, from);
    this.#prepend(before);
  }

  /** @param {AbortSignal} signal */
  async extendBack(signal) {
    this.#prepend(await this.#read({ before: this.lines[0]?.line ?? this.bounds.first }, signal));
  }

  /** @param {AbortSignal} signal */
  async extendForward(signal) {
    const from = Math.max(this.bounds.first, Math.min(this.lines.at(-1)?.line ?? 0, this.ended) + 1);
    this.#append(await this.#read({ from }, signal), from);
  }

  /** Replace a line that was cut with the whole of it. @param {number} number */
  async showWhole(number) {
    const [whole] = (await this.#read({ whole: number })).lines;
    this.lines = this.lines.map((line) => (line.line === whole?.line ? whole : line));
  }

  /** Read some lines whole, without holding them. @param {number} from @param {number} to @returns {Promise<[number, string][]>} */
  texts(from, to) {
    return get(jobPath(this.#job, "text"), { from, to });
  }

  /** Let go of the lines that are furthest from one. @param {number} number */
  trimAround(number) {
    if (this.lines.length <= KEPT_LINES) return;
    const at = this.lines.findLastIndex((line) => line.line <= number);
    const start = Math.max(0, Math.min(at - KEPT_LINES / 2, this.lines.length - KEPT_LINES));
    this.hasStart &&= start === 0;
    this.hasEnd &&= start + KEPT_LINES === this.lines.length;
    this.lines = this.lines.slice(start, start + KEPT_LINES);
  }

  /** @param {Arguments} given @param {AbortSignal} [signal] @returns {Promise<LinePage>} */
  #read(given, signal) {
    return get(jobPath(this.#job, "lines"), { ...this.#search, ...given }, signal);
  }

  /** @param {LinePage} page @param {number} from */
  #append(page, from) {
    const added = page.lines.filter((line) => line.line <= this.bounds.last);
    const replaced = this.lines.filter((line) => line.line >= from);
    if (JSON.stringify(added) !== JSON.stringify(replaced))
      this.lines = [...this.lines.filter((line) => line.line < from), ...added];
    this.hasEnd = !page.more || added.length < page.lines.length;
    this.ended = page.ended;
  }

  /** @param {LinePage} page */
  #prepend(page) {
    const added = page.lines.filter((line) => line.line >= this.bounds.first);
    this.hasStart = added.length === 0 || added[0].line === this.bounds.first;
    this.lines = [...added, ...this.lines];
  }
}
