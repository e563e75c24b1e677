// Keeping what the user points at in its place, while the page around it changes.

import { options } from "preact";

const AIMING_MS = 3000;
const SCROLLERS = ".page, .jobs";
const AXES = /** @type {const} */ ([
  { edge: "top", scroll: "scrollTop", size: "clientHeight", before: "--before-y", after: "--after-y" },
  { edge: "left", scroll: "scrollLeft", size: "clientWidth", before: "--before-x", after: "--after-x" },
]);

/** @type {{x: number, y: number, movedAt: number} | null} */
let pointer = null;
/** Each scroller that has been shifted, and whether it stood at its start before. @type {Map<HTMLElement, boolean>} */
const shifted = new Map();

/** Find what the user may be about to click: a button under the pointer, or anything if it has just moved. */
export function aimedAt() {
  const element = pointer && document.elementFromPoint(pointer.x, pointer.y);
  const isMoving = pointer && Date.now() - pointer.movedAt < AIMING_MS;
  return element?.closest("button") ?? (isMoving ? element?.closest("a, [data-row]") : null) ?? null;
}

/** Scroll by as much as an element has moved, with room added where the content ends. @param {HTMLElement} scroller @param {Element} element @param {DOMRect} was */
function putBack(scroller, element, was) {
  for (const { edge, scroll, size, before, after } of AXES) {
    const distance = () => element.getBoundingClientRect()[edge] - was[edge];
    if (Math.abs(distance()) < 1 || (edge === "left" && getComputedStyle(scroller).display !== "flex")) continue;
    if (!shifted.has(scroller)) shifted.set(scroller, scroller[scroll] === 0);
    scroller[scroll] += distance();
    if (Math.abs(distance()) < 1) continue;
    // Content that does not fill its scroller must fill it before it can scroll at all.
    const [side, needed] = distance() > 0 ? [after, distance() + scroller[size]] : [before, -distance()];
    const room = Number.parseFloat(scroller.style.getPropertyValue(side) || "0") + needed;
    scroller.style.setProperty(side, `${room}px`);
    scroller[scroll] += distance();
  }
}

/** Show again whatever has arrived above the pointer. @param {Element | null | undefined} held */
function releaseAllBut(held) {
  for (const [scroller, wasAtStart] of shifted) {
    if (scroller === held) continue;
    for (const { before, after } of AXES) for (const side of [before, after]) scroller.style.removeProperty(side);
    if (wasAtStart) scroller.scrollTo(0, 0);
    shifted.delete(scroller);
  }
}

/** @param {() => void} render */
function renderSteadily(render) {
  const element = aimedAt();
  const scroller = /** @type {HTMLElement | null | undefined} */ (element?.closest(SCROLLERS));
  const was = element?.getBoundingClientRect();
  render();
  if (scroller && was && element?.isConnected) putBack(scroller, element, was);
  const isInside = pointer && Date.now() - pointer.movedAt < AIMING_MS;
  releaseAllBut(
    scroller ?? (isInside && pointer ? document.elementFromPoint(pointer.x, pointer.y)?.closest(SCROLLERS) : null),
  );
}

export function keepSteady() {
  /** @param {PointerEvent} event */
  const onMove = ({ clientX: x, clientY: y }) => {
    pointer = { x, y, movedAt: Date.now() };
  };
  const forget = () => {
    pointer = null;
  };
  const onUsersScroll = () => {
    for (const scroller of shifted.keys()) shifted.set(scroller, false);
  };
  addEventListener("pointermove", onMove);
  addEventListener("pointerdown", onMove);
  addEventListener("wheel", onUsersScroll, { passive: true });
  addEventListener("keydown", () => [forget(), onUsersScroll()]);
  addEventListener("hashchange", () => [forget(), onUsersScroll()]);
  document.documentElement.addEventListener("pointerleave", forget);
  options.debounceRendering = (render) => queueMicrotask(() => renderSteadily(render));
}
