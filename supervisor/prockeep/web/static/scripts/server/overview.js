// The jobs, services and failures that the sidebar and the front page show.

import { useEffect, useRef } from "preact/hooks";
import { get } from "./api.js";
import { usePolled } from "./polling.js";

const EVERY_MS = 5000; // for what causes no event, such as an edit of prockeep.toml

/**
 * The server sends all of it only if something has changed. It cannot see an edit, so a user who returns gets all too.
 * @param {unknown} version @param {string | undefined} failures How many to list. @returns {Polled<Overview>}
 */
export function useOverview(version, failures) {
  const last = useRef(/** @type {Overview | undefined} */ (undefined));
  const wanted = useRef(failures);
  wanted.current = failures ?? wanted.current;
  useEffect(() => addEventListener("return", () => Object.assign(last, { current: undefined }), true), []);
  /** @param {AbortSignal} signal */
  const refresh = async (signal) => {
    const known = last.current;
    const answer = await get("jobs", { known: known?.stamp, failures: wanted.current }, signal);
    /** @param {Job} job */
    const aged = (job) => ({ ...job, duration_s: answer.durations[job.id] ?? job.duration_s });
    last.current = known && answer.durations ? { ...known, now: answer.now, jobs: known.jobs.map(aged) } : answer;
    return /** @type {Overview} */ (last.current);
  };
  return usePolled("overview", refresh, { everyMs: EVERY_MS, slowdown: 4, version: `${version} ${wanted.current}` });
}
