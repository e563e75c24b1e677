// Asking about a job as often as it can change.

import { jobPath } from "../server/api.js";
import { useQuery } from "../server/polling.js";

const EVERY_MS = 3000;

/** @param {Job} job @param {string} part @param {Arguments} [given] */
export function useJobQuery(job, part, given = {}) {
  const pace = { everyMs: job.active ? EVERY_MS : Infinity, version: `${job.attempt} ${job.state} ${job.ended_at}` };
  return useQuery(jobPath(job.id, part), given, pace);
}
