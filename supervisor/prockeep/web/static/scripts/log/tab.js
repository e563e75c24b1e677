// A job's log, with the controls that choose what it shows.

import { useState } from "preact/hooks";
import { html } from "../html.js";
import { useJobQuery } from "../job/query.js";
import { jobLink, visit } from "../navigation/route.js";
import { size } from "../parts/format.js";
import { changed, submitted } from "../parts/forms.js";
import { Answer } from "./answer.js";
import { Log } from "./log.js";

/** @param {Job} job @param {Attempt | undefined} chosen */
function attemptFilter(job, chosen) {
  const onChange = changed((attempt) => visit(jobLink(job.id, "log", { attempt })));
  return html`
    <select aria-label="Attempt" value=${chosen?.number ?? ""} onchange=${onChange}>
      <option value="">All attempts</option>
      ${job.attempts.map((each) => html`<option value=${each.number}>Attempt ${each.number}: ${each.words}</option>`)}
    </select>`;
}

/** A recorded command may lack output that has no line numbers, and so leaves no gap among the lines. @param {{job: Job}} props */
function Unrecorded({ job }) {
  /** @type {Polled<JobEvents>} */
  const { value } = useJobQuery(job, "events");
  const gaps = value?.events.filter((event) => event.kind === "gap") ?? [];
  return gaps.map(
    ({ detail }) =>
      html`<p class="warning">At least ${size(Number(detail.bytes))} of its output is not stored: ${detail.reason}.</p>`,
  );
}

/** @param {{job: Job, route: Route, vitals?: Vitals}} props */
export function LogTab({ job, route, vitals }) {
  const [wraps, setWraps] = useState(localStorage.wraps !== "false");
  const attempt = job.attempts.find((each) => String(each.number) === route.query.attempt);

  function toggleWraps() {
    localStorage.wraps = !wraps;
    setWraps(!wraps);
  }

  const input = !job.pty && html`<${Answer} job=${job} isWaiting=${Boolean(vitals?.waiting_for_input)} />`;
  const onLine = submitted(({ line }) => visit(jobLink(job.id, "log", { line })));
  return html`
    ${job.recorded && html`<${Unrecorded} job=${job} />`}
    <${Log} job=${job} route=${route} attempt=${attempt} wraps=${wraps} input=${input}>
      ${(job.attempt > 1 || attempt) && attemptFilter(job, attempt)}
      <label><input type="checkbox" checked=${wraps} onchange=${toggleWraps} /> Wrap</label>
      <form onsubmit=${onLine}><input name="line" type="number" min="1" placeholder="Go to line" aria-label="Go to line" /></form>
    <//>`;
}
