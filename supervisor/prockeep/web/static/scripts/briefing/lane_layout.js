// Placing a lane's bars so that each can be seen and opened. All measures are percent of the lane.

const LEAST_WIDTH = 1.6;
const GAP = 0.4;
const FOLD_WIDTH = 6;
const FURTHEST_PUSH = 10;

/** @template T @typedef {{runs: T[], left: number, right: number}} Slot It holds one run, or several that are folded. */

/** Put runs that overlap in time on separate tracks. @template {Span} T @param {T[]} runs */
export function tracksOf(runs) {
  /** @type {T[][]} */
  const tracks = [];
  for (const run of runs.toSorted((a, b) => a.start - b.start)) {
    const free = tracks.find((track) => (track.at(-1)?.end ?? 0) <= run.start);
    if (free) free.push(run);
    else tracks.push([run]);
  }
  return tracks;
}

/**
 * Push close runs apart, from the newest back. Those that would end up far from their time are folded into one slot.
 * @template {Span} T @param {T[]} track @param {(time: number) => number} percentOf @returns {Slot<T>[]}
 */
export function slotsOf(track, percentOf) {
  /** @type {Slot<T>[]} */
  const slots = [];
  let isFolding = false;
  for (const run of track.toReversed()) {
    const [start, next] = [percentOf(run.start), slots[0]];
    const right = Math.min(Math.max(percentOf(run.end), start + LEAST_WIDTH), next ? next.left - GAP : 100);
    if (isFolding && start >= next.left - GAP - LEAST_WIDTH) {
      next.runs.unshift(run);
      continue;
    }
    isFolding = start - (right - LEAST_WIDTH) > FURTHEST_PUSH;
    slots.unshift({ runs: [run], left: Math.min(start, right - (isFolding ? FOLD_WIDTH : LEAST_WIDTH)), right });
  }
  return withinLane(slots);
}

/** Push back those that have passed the left edge. @template T @param {Slot<T>[]} slots */
function withinLane(slots) {
  let free = 0;
  const moved = slots.map((slot) => {
    const left = Math.max(slot.left, free);
    const right = Math.max(slot.right, left + (slot.runs.length > 1 ? FOLD_WIDTH : LEAST_WIDTH));
    free = right + GAP;
    return { ...slot, left, right };
  });
  const scale = 100 / Math.max(100, free - GAP);
  return moved.map((slot) => ({ ...slot, left: slot.left * scale, right: slot.right * scale }));
}
