// A job's stored CPU and memory.

import { html } from "../html.js";
import { Page } from "../navigation/page.js";
import { percent } from "../parts/format.js";
import { Plot } from "../parts/plot.js";
import { answer } from "../parts/problems.js";
import { attemptsTable } from "./attempts.js";
import { useJobQuery } from "./query.js";

/** @param {Job} job @param {Usage} usage */
function plots(job, { samples, peak }) {
  if (samples.length === 0)
    return html`<p>This job has no samples. The first is taken about half a second after its start.</p>`;
  const cpu = samples.map((each) => each.cpu_percent);
  const shared = { samples, attempts: job.attempts };
  return html`
    <${Plot} measure="cpu_percent" caption="at most ${percent(Math.max(...cpu))} of one core" ...${shared} />
    <${Plot} measure="rss_bytes" caption=${peak} ...${shared} />`;
}

/** @param {{job: Job, route: Route}} props */
export function UsageTab({ job, route }) {
  /** @type {Polled<Usage>} */
  const usage = useJobQuery(job, "usage");
  return html`
    <${Page} route=${route} isReady=${Boolean(usage.value)}>
      ${answer(usage, (value) => plots(job, value))}
      ${job.attempts.length > 0 && attemptsTable(job)}
    <//>`;
}
