// What the processes of live jobs are doing now.

import { get, isHome } from "./api.js";
import { usePolled } from "./polling.js";

const EVERY_MS = 3000;

/**
 * Return a function that gives a job's vitals, only while they describe its present processes.
 * @param {Job[]} jobs @param {string} [only] The one job to ask about.
 * @returns {{vitalsOf: (job: Job) => Vitals | undefined, isLoading: boolean, error?: Error}}
 */
export function useVitals(jobs, only) {
  const version = jobs.flatMap((job) => (hasProcesses(job) ? `${job.id} ${job.attempt} ${job.ready}` : [])).join();
  const isWanted = isHome && version !== "";
  /** @type {Polled<Record<string, Vitals>>} */
  const { value, error } = usePolled(
    `${only} ${isWanted}`,
    async (signal) => (isWanted ? get("usage", { job: only }, signal) : {}),
    { everyMs: EVERY_MS, slowdown: 4, version },
  );
  /** @param {Job} job */
  const isCurrent = (job) => !error && hasProcesses(job) && value?.[job.id]?.attempt === job.attempt;
  return { vitalsOf: (job) => (isCurrent(job) ? value?.[job.id] : undefined), isLoading: !(value || error), error };
}

/** @param {Job} job */
export const hasProcesses = (job) => ["running", "stopping"].includes(job.state) || job.leftovers > 0;
