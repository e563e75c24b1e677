// A log that follows its job, until the user scrolls away or selects something.

import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { html } from "../html.js";
import { catchFocus } from "../navigation/page.js";
import { placeOf } from "../navigation/place.js";
import { announce } from "../parts/action.js";
import { counted } from "../parts/format.js";
import { problem } from "../parts/problems.js";
import { usePolled } from "../server/polling.js";
import { rows } from "./rows.js";
import { copyLines, Viewport } from "./viewport.js";
import { LogWindow } from "./window.js";

const FOLLOW_MS = 400;

/** Keeps the lines that are held in step with the user's place. */
class Reader {
  isOpen = false;
  /** How many lines the job is known to have. */
  total = 0;

  /** @param {string} job @param {Route} route */
  constructor(job, route) {
    const { line, pattern, mode, ignore_case } = route.query;
    this.log = new LogWindow(job, { pattern, mode, ignore_case });
    this.viewport = new Viewport(placeOf(route.hash));
    if (this.viewport.place.isFollowing === undefined) this.jumpTo(Number(line) || Infinity);
  }

  get wantsMore() {
    const { log, viewport } = this;
    if (viewport.isNearTop && !log.hasStart) return "back";
    return !viewport.place.isFollowing && viewport.isNearBottom && !log.hasEnd && "forward";
  }

  /** @param {number} line */
  jumpTo(line) {
    Object.assign(this.viewport.place, { line, offset: undefined, isFollowing: line === Infinity });
    this.isOpen = false;
  }

  /** @param {AbortSignal} signal */
  async update(signal) {
    const { log, viewport } = this;
    const { isFollowing, line = 1 } = viewport.place;
    if (!this.isOpen) {
      await log.openAt(isFollowing ? this.total : Math.min(line, this.total + 1), signal);
      this.isOpen = isFollowing === viewport.place.isFollowing && line === viewport.place.line; // or the user has jumped again
    } else if (this.wantsMore === "back") {
      await log.extendBack(signal);
    } else if (isFollowing ? !viewport.isPressed : viewport.isNearBottom) {
      await log.extendForward(signal);
      if (!log.hasEnd && viewport.place.isFollowing) await log.openAt(log.ended, signal); // it has fallen behind a flood
    }
    if (!viewport.hasSelection) log.trimAround(viewport.place.isFollowing ? Infinity : (viewport.place.line ?? 1));
  }
}

/** @param {Job} job @param {Attempt | undefined} attempt */
function boundsOf(job, attempt) {
  const next = attempt && job.attempts.find((each) => each.number > attempt.number);
  return { first: attempt?.first_line ?? 1, last: next ? next.first_line - 1 : Infinity };
}

/** @param {{job: Job, route: Route, attempt?: Attempt, wraps: boolean, children: unknown}} props */
export function Log({ job, route, attempt, wraps, children }) {
  const reader = useMemo(() => new Reader(job.id, route), [route]);
  const { log, viewport } = reader;
  const [, setDrawings] = useState(0);
  const redraw = () => setDrawings((count) => count + 1);
  [log.bounds, reader.total] = [boundsOf(job, attempt), Math.max(job.lines, log.ended)];
  const pace = {
    everyMs: job.active ? FOLLOW_MS : Infinity,
    version: `${job.attempt} ${job.state} ${job.active || job.lines}`,
  };
  const { error, poke } = usePolled(String(route.visit), (signal) => reader.update(signal), pace);

  /** @param {number} line */
  const showWhole = (line) => log.showWhole(line).then(redraw, (failure) => announce(failure.message));
  const attempts = job.attempt > 1 ? job.attempts.filter((each) => !attempt || each === attempt) : [];
  const shown = useMemo(
    () => rows(log, attempts, Number(route.query.line), showWhole),
    [log.lines, log.hasStart, log.hasEnd, job.attempt, job.state],
  );

  useLayoutEffect(() => {
    if (!reader.isOpen) return;
    viewport.restore();
    if (reader.wantsMore) poke();
  }, [shown, wraps]);

  useEffect(() => {
    const element = /** @type {HTMLElement} */ (viewport.element);
    const [resizes, leaving] = [new ResizeObserver(() => reader.isOpen && viewport.restore()), new AbortController()];
    resizes.observe(element);
    catchFocus(element);
    document.addEventListener("selectionchange", onSelect, { signal: leaving.signal });
    addEventListener("pointerup", () => setPressed(false), { signal: leaving.signal });
    return () => {
      resizes.disconnect();
      leaving.abort();
    };
  }, [reader]);

  /** @param {boolean} isPressed */
  function setPressed(isPressed) {
    viewport.isPressed = isPressed;
  }

  function onSelect() {
    if (!viewport.hasSelection || !viewport.place.isFollowing) return;
    viewport.pause();
    redraw();
  }

  function onScroll() {
    if (!reader.isOpen) return;
    const wasFollowing = viewport.place.isFollowing;
    viewport.onScroll(log.hasEnd);
    if (wasFollowing !== viewport.place.isFollowing) redraw();
    if (reader.wantsMore) poke();
  }

  /** @param {number} line */
  function jumpTo(line) {
    getSelection()?.removeAllRanges();
    viewport.element?.focus();
    reader.jumpTo(line);
    poke();
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    jumpTo(event.key === "Home" ? 1 : Infinity);
  }

  const isEmpty = reader.isOpen && !shown.some(Boolean);
  return html`
    ${problem(error)}
    <div class="log ${wraps ? "wraps" : ""} ${error ? "old" : ""}" tabindex="0" role="log" aria-live="off" aria-label="Output"
      ref=${(/** @type {HTMLElement} */ element) => void Object.assign(viewport, { element })}
      style=${{ "--digits": String(reader.total + 1).length }}
      onscroll=${onScroll} onkeydown=${onKey} oncopy=${copyLines} onpointerdown=${() => setPressed(true)}>
      ${isEmpty ? html`<p class="soft">${job.live ? "No output yet." : "No output."}</p>` : html`<div>${shown}</div>`}
    </div>
    <footer>
      ${children}
      <span class="position">${counted(reader.total, "line")}${job.active && (viewport.place.isFollowing ? ", following" : ", paused")}</span>
      <button type="button" onclick=${() => jumpTo(1)}>Start</button>
      <button type="button" onclick=${() => jumpTo(Infinity)}>${job.active ? "Follow" : "End"}</button>
    </footer>`;
}
