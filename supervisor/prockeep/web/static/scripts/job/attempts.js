// A table of a job's attempts, newest first.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { jobLink } from "../navigation/route.js";
import { clock, duration, size } from "../parts/format.js";
import { badge } from "../parts/states.js";

/** @param {Job} job */
export function attemptsTable(job) {
  const rows = job.attempts.toReversed().map(
    (attempt) => html`
      <tr key=${attempt.number}>
        <th><a href=${jobLink(job.id, "log", { attempt: attempt.number })}>Attempt ${attempt.number}</a></th>
        <td>${badge(attempt.tone, attempt.words)}</td>
        <td>${clock(attempt.started_at)}</td>
        <td>${duration(attempt.duration_s)}</td>
        <td>${duration(attempt.cpu_s)}</td>
        <td>${attempt.peak_rss_bytes ? size(attempt.peak_rss_bytes) : ""}</td>
      </tr>`,
  );
  return html`
    <h2>Attempts</h2>
    <${ArrowList} class="box attempts" label="Attempts">
      <table>
        <thead><tr><th>Log</th><th>State</th><th>Started</th><th>Ran</th><th>CPU time</th><th title="Under a memory limit, this covers its whole tree">Peak of largest process</th></tr></thead>
        <tbody>${rows}</tbody>
      </table>
    <//>`;
}
