// A log that follows its job, until the user scrolls away or selects something.

import { useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import { html } from "../html.js";
import { catchFocus } from "../navigation/page.js";
import { jobLink } from "../navigation/route.js";
import { announce } from "../parts/action.js";
import { counted } from "../parts/format.js";
import { problem } from "../parts/problems.js";
import { useRedraw } from "../parts/redraw.js";
import { source } from "../server/api.js";
import { usePolled } from "../server/polling.js";
import { Pager } from "./pager.js";
import { rows } from "./rows.js";

const FOLLOW_MS = 400;

/** @param {Job} job @param {Attempt | undefined} attempt */
const nextAfter = (job, attempt) => attempt && job.attempts.find((each) => each.number > attempt.number);

/** @param {Job} job @param {Attempt | undefined} attempt */
function endOfAttempt(job, attempt) {
  const next = nextAfter(job, attempt);
  const link =
    next && html`<a href=${jobLink(job.id, "log", { attempt: next.number })}>Show attempt ${next.number}</a>`;
  return (
    attempt?.ended_at && html`<span class="ended" role="status">Attempt ${attempt.number} has ended. ${link}</span>`
  );
}

/** @param {Job} job @param {Attempt | undefined} attempt */
function boundsOf(job, attempt) {
  const next = nextAfter(job, attempt);
  return { first: attempt?.first_line ?? 1, last: next ? next.first_line - 1 : Infinity };
}

/** @param {{job: Job, route: Route, attempt?: Attempt, wraps: boolean, input: unknown, children: unknown}} props */
export function Log({ job, route, attempt, wraps, input, children }) {
  const pager = useMemo(() => new Pager(job.id, route), [route]);
  const { log, viewport, selection } = pager;
  const redraw = useRedraw();
  log.bounds = boundsOf(job, attempt);
  pager.total = Math.max(job.lines, log.ended);
  const next = nextAfter(job, attempt);
  const isLive = job.active && source !== "file" && !next && !(attempt?.ended_at && !job.leftovers);
  const pace = {
    everyMs: isLive ? FOLLOW_MS : Infinity,
    version: `${job.attempt} ${job.state} ${job.active || job.lines}`,
  };
  const { error, poke } = usePolled(String(route.visit), (signal) => pager.update(signal), pace);

  /** @param {number} line */
  const showWhole = (line) => log.showWhole(line).then(redraw, (failure) => announce("line", failure.message));
  const attempts = job.attempts.length > 1 ? job.attempts.filter((each) => !attempt || each === attempt) : [];
  const shown = useMemo(
    () => rows(log, attempts, Number(route.query.line), showWhole),
    [log.lines, log.hasStart, log.hasEnd, log.ended, log.bounds.last, JSON.stringify(attempts)],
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
    document.addEventListener("copy", (event) => selection.onCopy(event, element), { signal: leaving.signal });
    addEventListener("pointerdown", (event) => selection.onPress(event), { signal: leaving.signal });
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
    if (!pager.isOpen && !(log.lines.length > 0 && viewport.isScrolled)) return;
    if (!pager.isOpen) pager.cancelJump();
    const wasFollowing = viewport.place.isFollowing;
    viewport.onScroll(log.hasEnd);
    if (wasFollowing !== viewport.place.isFollowing) redraw();
    loadIfLacking();
  }

  /** @param {number} line */
  function jumpTo(line) {
    getSelection()?.removeAllRanges();
    viewport.element?.focus();
    viewport.scrollToEnd(line === Infinity);
    pager.jumpTo(line);
    poke();
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const isSelectAll = event.key === "a" && (event.ctrlKey || event.metaKey);
    if (!isSelectAll && event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    if (isSelectAll) selection.selectAll(/** @type {HTMLElement} */ (viewport.element), pager.total);
    else jumpTo(event.key === "Home" ? 1 : Infinity);
  }

  const isEmpty = pager.isOpen && !shown.some(Boolean);
  return html`
    ${problem(error)}
    <div class="log ${wraps ? "wraps" : ""} ${error ? "old" : ""}" tabindex="0" role="log" aria-live="off" aria-label="Output"
      ref=${(/** @type {HTMLElement} */ element) => void Object.assign(viewport, { element })}
      style=${{ "--digits": String(pager.total + 1).length }}
      onscroll=${onScroll} onkeydown=${onKey} onclick=${(/** @type {MouseEvent} */ event) => selection.onClick(event)}
      onpointerdown=${() => setPressed(true)}>
      ${isEmpty ? html`<p class="soft">${job.live ? "No output yet." : job.recorded ? "No output is stored." : "No output."}</p>` : html`<div>${shown}</div>`}
    </div>
    ${input}
    <footer>
      ${children}
      ${endOfAttempt(job, attempt)}
      <span class="position">${counted(pager.total, "line")}${isLive && (viewport.place.isFollowing ? ", following" : ", paused")}</span>
      <button type="button" onclick=${() => jumpTo(1)}>Start</button>
      <button type="button" onclick=${() => jumpTo(Infinity)}>${isLive ? "Follow" : "End"}</button>
    </footer>`;
}
