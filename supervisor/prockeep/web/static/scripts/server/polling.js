// Hooks that keep a view's data up to date.

import { useEffect, useMemo, useState } from "preact/hooks";
import { get, queryString, source } from "./api.js";
import { Poller } from "./poller.js";

/** @typedef {{everyMs?: number, slowdown?: number, version?: unknown, evenForFile?: boolean}} Pace A change of `version` causes a run at once. */

/** Asking again does not help with these. */
const LASTING_ERRORS = ["bad_argument", "not_found", "pattern_too_slow", "read_only"];

/**
 * Run `work` at a pace, and anew whenever `subject` changes. The result is never that of another subject.
 * @template T
 * @param {string} subject
 * @param {(signal: AbortSignal) => Promise<T>} work
 * @param {Pace} pace
 * @returns {Polled<T> & {poke: () => void}}
 */
export function usePolled(subject, work, { everyMs = Infinity, slowdown = 1, version, evenForFile }) {
  const [state, setState] = useState(/** @type {Polled<T> & {subject: string}} */ ({ subject }));
  /** @type {Poller} */
  const poller = useMemo(() => {
    return new Poller(async (signal) => {
      try {
        const value = await work(signal);
        if (!signal.aborted) setState({ subject, value, answeredAt: Date.now(), dueAt: Date.now() + poller.pauseMs });
        return true;
      } catch (thrown) {
        const error = /** @type {Error} */ (thrown);
        if (!signal.aborted) setState((last) => (last.subject === subject ? { ...last, error } : { subject, error }));
        return LASTING_ERRORS.includes(String(error.cause));
      }
    });
  }, [subject]);
  poller.intervalMs = source === "file" && !evenForFile ? Infinity : everyMs;
  poller.slowdown = slowdown;
  useEffect(() => () => poller.stop(), [poller]);
  useEffect(() => void poller.poke(), [poller, version, everyMs]);
  return { ...(state.subject === subject ? state : {}), poke: () => poller.poke() };
}

/** @param {string} path @param {Arguments} given @param {Pace} pace @returns {Polled<any>} */
export function useQuery(path, given, pace) {
  return usePolled(`${path}?${queryString(given)}`, (signal) => get(path, given, signal), pace);
}

/** The present time, renewed each second. */
export function useNow() {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}
