// A log that follows its job, until the user scrolls away or selects something.

import { useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import { html } from "../html.js";
import { catchFocus } from "../navigation/page.js";
import { announce } from "../parts/action.js";
import { counted } from "../parts/format.js";
import { problem } from "../parts/problems.js";
import { useRedraw } from "../parts/redraw.js";
import { source } from "../server/api.js";
import { usePolled } from "../server/polling.js";
import { Pager } from "./pager.js";
import { rows } from "./rows.js";
import { copyLines } from "./viewport.js";

const FOLLOW_MS = 400;

/** @param {Job} job @param {Attempt | undefined} attempt */
function boundsOf(job, attempt) {
  const next = attempt && job.attempts.find((each) => each.number > attempt.number);
  return { first: attempt?.first_line ?? 1, last: next ? next.first_line - 1 : Infinity };
}

/** @param {{job: Job, route: Route, attempt?: Attempt, wraps: boolean, children: unknown}} props */
export function Log({ job, route, attempt, wraps, children }) {
  const pager = useMemo(() => new Pager(job.id, route), [route]);
  const { log, viewport } = pager;
  const redraw = useRedraw();
  log.bounds = boundsOf(job, attempt);
  pager.total = Math.max(job.lines, log.ended);
  const isLive = job.active && source !== "file";
  const pace = {
    everyMs: isLive ? FOLLOW_MS : Infinity,
    version: `${job.attempt} ${job.state} ${job.active || job.lines}`,
  };
  const { error, poke } = usePolled(String(route.visit), (signal) => pager.update(signal), pace);

  /** @param {number} line */
  const showWhole = (line) => log.showWhole(line).then(redraw, (failure) => announce(failure.message));
  const attempts = job.attempt > 1 ? job.attempts.filter((each) => !attempt || each === attempt) : [];
  const shown = useMemo(
    () => rows(log, attempts, Number(route.query.line), showWhole),
    [log.lines, log.hasStart, log.hasEnd, job.attempt, job.state],
  );

  useLayoutEffect(() => {
    if (pager.isOpen) viewport.restore();
  }, [shown, wraps]);
  useLayoutEffect(loadIfLacking);

  useEffect(() => {
    const element = /** @type {HTMLElement} */ (viewport.element);
    const resizes = new ResizeObserver(() => pager.isOpen && viewport.restore());
    const leaving = new AbortController();
    resizes.observe(element);
    catchFocus(element);
    document.addEventListener("selectionchange", onSelect, { signal: leaving.signal });
    addEventListener("pointerup", () => setPressed(false), { signal: leaving.signal });
    return () => {
      resizes.disconnect();
      leaving.abort();
    };
  }, [pager]);

  /** @param {boolean} isPressed */
  function setPressed(isPressed) {
    viewport.isPressed = isPressed;
    loadIfLacking();
  }

  /** The follow of a live job keeps its own pace, which a flood must not speed up. */
  function loadIfLacking() {
    const isPaced = isLive && viewport.place.isFollowing;
    if (pager.lacksLines && !isPaced && !error) poke();
  }

  function onSelect() {
    if (!viewport.hasSelection || !viewport.place.isFollowing) return;
    viewport.pause();
    redraw();
  }

  function onScroll() {
    if (!pager.isOpen) return;
    const wasFollowing = viewport.place.isFollowing;
    viewport.onScroll(log.hasEnd);
    if (wasFollowing !== viewport.place.isFollowing) redraw();
    loadIfLacking();
  }

  /** @param {number} line */
  function jumpTo(line) {
    getSelection()?.removeAllRanges();
    viewport.element?.focus();
    pager.jumpTo(line);
    poke();
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    jumpTo(event.key === "Home" ? 1 : Infinity);
  }

  const isEmpty = pager.isOpen && !shown.some(Boolean);
  return html`
    ${problem(error)}
    <div class="log ${wraps ? "wraps" : ""} ${error ? "old" : ""}" tabindex="0" role="log" aria-live="off" aria-label="Output"
      ref=${(/** @type {HTMLElement} */ element) => void Object.assign(viewport, { element })}
      style=${{ "--digits": String(pager.total + 1).length }}
      onscroll=${onScroll} onkeydown=${onKey} oncopy=${copyLines} onpointerdown=${() => setPressed(true)}>
      ${isEmpty ? html`<p class="soft">${job.live ? "No output yet." : "No output."}</p>` : html`<div>${shown}</div>`}
    </div>
    <footer>
      ${children}
      <span class="position">${counted(pager.total, "line")}${isLive && (viewport.place.isFollowing ? ", following" : ", paused")}</span>
      <button type="button" onclick=${() => jumpTo(1)}>Start</button>
      <button type="button" onclick=${() => jumpTo(Infinity)}>${isLive ? "Follow" : "End"}</button>
    </footer>`;
}
