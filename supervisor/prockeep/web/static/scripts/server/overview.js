// The jobs, services and failures that the sidebar and the front page show.

import { useRef } from "preact/hooks";
import { get } from "./api.js";
import { usePolled } from "./polling.js";

const EVERY_MS = 5000; // for what causes no event, such as an edit of prockeep.toml

/** The server sends all of it only if something has changed. @param {unknown} version @returns {Polled<Overview>} */
export function useOverview(version) {
  const last = useRef(/** @type {Overview | undefined} */ (undefined));
  /** @param {AbortSignal} signal */
  const refresh = async (signal) => {
    const known = last.current;
    const answer = await get("jobs", { known: known?.stamp }, signal);
    /** @param {Job} job */
    const aged = (job) => ({ ...job, duration_s: answer.durations[job.id] ?? job.duration_s });
    last.current = known && answer.durations ? { ...known, now: answer.now, jobs: known.jobs.map(aged) } : answer;
    return /** @type {Overview} */ (last.current);
  };
  return usePolled("overview", refresh, { everyMs: EVERY_MS, slowdown: 4, version });
}
