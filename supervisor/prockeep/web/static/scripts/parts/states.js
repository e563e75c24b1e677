// A job's or an attempt's state, in words and colours.

import { html } from "../html.js";
import { counted, duration } from "./format.js";

/** @typedef {Outcome & Partial<Pick<Job, "crash_loop" | "ready" | "leftovers">>} Shown */

/** @param {Job} job */
export const titleOf = (job) => job.name ?? job.command;

/** @param {Shown} shown */
export function toneOf(shown) {
  if (shown.failed || shown.crash_loop) return "bad";
  if (shown.state === "running") return shown.ready === false ? "waiting" : "good";
  return ["queued", "stopping"].includes(shown.state) || shown.leftovers ? "waiting" : "done";
}

/** @param {Shown} shown */
export function stateOf(shown) {
  if (shown.crash_loop) return "crash loop";
  if (shown.state === "exited") return `exit ${shown.exit_code}`;
  if (shown.state === "running" && shown.ready === false) return "not ready";
  return (shown.state === "killed" && shown.signal) || shown.state.replaceAll("_", " ");
}

/** How long a job has run. For a live one that is its present attempt alone. @param {Job} job */
export function runTime(job) {
  const starts = [job.started_at, job.attempts.at(-1)?.started_at].map((time) => Date.parse(time ?? ""));
  const beforeAttempt = (job.live && (starts[1] - starts[0]) / 1000) || 0;
  return duration(job.duration_s && Math.max(0, job.duration_s - beforeAttempt));
}

/** The crashes that a job's state does not show. @param {Job} job */
export const hiddenCrashes = (job) => (job.failed && job.crashes <= 1 ? 0 : job.crashes);

/** @param {string} tone @param {string} text @param {string} [title] */
export const badge = (tone, text, title) => html`<span class="badge ${tone}" title=${title}>${text}</span>`;

/** @param {Job} job @param {Vitals} [vitals] */
export function badges(job, vitals) {
  return [
    badge(toneOf(job), stateOf(job)),
    hiddenCrashes(job) > 0 && badge("bad", counted(job.crashes, "crash", "crashes")),
    job.abandoned && badge("waiting", "abandoned", "The agent that started it, or its workspace's folder, is gone."),
    job.leftovers > 0 && badge("waiting", `${counted(job.leftovers, "process", "processes")} left`),
    vitals?.waiting_for_input && badge("waiting", "waits for input"),
  ];
}
