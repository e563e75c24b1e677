// Showing how a job stands. The server words that, as it does for every other front-end.

import { html } from "../html.js";
import { defaultLink } from "../navigation/route.js";
import { duration, oneLine } from "./format.js";

/** @type {Record<string, string>} */
const EXPLANATIONS = { abandoned: "The agent that started it, or its workspace's folder, is gone." };

/** @param {Job} job */
export const titleOf = (job) => job.name ?? oneLine(job.command);

/** How long a job has run. For a live one that is its present attempt alone. @param {Job} job */
export function runTime(job) {
  const starts = [job.started_at, job.attempts.at(-1)?.started_at].map((time) => Date.parse(time ?? ""));
  const beforeAttempt = (job.live && (starts[1] - starts[0]) / 1000) || 0;
  return duration(job.duration_s && Math.max(0, job.duration_s - beforeAttempt));
}

/** @param {string} tone @param {string} text @param {string} [title] */
export const badge = (tone, text, title) => html`<span class="badge ${tone}" title=${title}>${text}</span>`;

/** @param {Job} job @param {Vitals} [vitals] */
export function badges(job, vitals) {
  return [
    badge(job.tone, job.words),
    job.remarks.map(({ tone, text }) => badge(tone, text, EXPLANATIONS[text])),
    vitals?.waiting_for_input &&
      html`<a class="badge waiting" href=${defaultLink(job, vitals)} title="Answer it">waits for input</a>`,
  ];
}
