// What every view shares: the list of jobs, and the samples of their CPU and memory.

import { call, isFile, notify, repeat } from "api";

export const SAMPLES = 90;
export const shared = { jobs: [], workspace: "", usage: new Map(), isLoaded: false };
export const changes = new EventTarget();

export async function refreshJobs() {
  const answer = await call("jobs");
  if (answer.stale) notify("No supervisor runs, so this may be out of date. Run prockeep daemon start.");
  else if (shared.stale) notify(null);
  Object.assign(shared, answer, { isLoaded: true });
  changes.dispatchEvent(new Event("change"));
}

async function sample() {
  const latest = Object.entries(await call("usage"));
  shared.usage = new Map(latest.map(([job, now]) => [job, [...(shared.usage.get(job) ?? []), now].slice(-SAMPLES)]));
  changes.dispatchEvent(new Event("change"));
}

export function startPolling() {
  repeat(refreshJobs, 1000);
  if (!isFile) repeat(sample, 2000);
}

export function onChange(draw, signal) {
  changes.addEventListener("change", draw, { signal });
  draw();
}
