// The jobs that need someone's attention.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { defaultLink, jobLink, viewLink } from "../navigation/route.js";
import { Action } from "../parts/action.js";
import { clues } from "../parts/clues.js";
import { clock, counted, dotted, number } from "../parts/format.js";
import { badge, badges, titleOf } from "../parts/states.js";
import { lastActive, workspaceOf } from "../parts/workspaces.js";
import { source } from "../server/api.js";

/** @typedef {(workspace: string) => string} LabelOf */

const MORE_FAILURES = 50;

/** @param {Job} job @param {string} href @param {string} about @param {unknown} [remark] */
function heading(job, href, about, remark) {
  return html`
    <a class="heading" href=${href}><b class="name">${titleOf(job)}</b>${badges(job)}${remark}<small>${about}</small></a>`;
}

/** @param {Job} job @param {Failure | undefined} failure @param {Explanation | undefined} errors @param {string} place */
function trouble(job, failure, errors, place) {
  const times = failure?.times ?? 1;
  const about = dotted(times > 1 && `failed ${times} times`, place, job.id, job.ended_at && clock(job.ended_at));
  const story = dotted(failure?.counts, ...(failure?.verdict ?? []), failure?.edits);
  const remark = errors?.counts ?? failure?.remark;
  return html`
    <div class="trouble" key=${job.id}>
      ${heading(job, jobLink(job.id, "why"), about, remark && badge("bad", remark))}
      ${story && html`<p class="story">${story}</p>`}
      ${clues(job, errors ?? failure)}
    </div>`;
}

/** @param {Overview} overview */
function theRest({ failures: listed, omitted_failures, counts = {} }) {
  const words = {
    passed: "passed",
    fixed: "failed and since fixed",
    stopped: "stopped",
    harmless: "failed harmlessly",
    unknown: "with an unknown exit code",
    older: "older",
  };
  const parts = Object.entries(words).flatMap(([name, text]) =>
    counts[name] ? `${number(counts[name])} ${text}` : [],
  );
  const failures = listed.length + MORE_FAILURES;
  const more = html`<a href=${viewLink("", { failures })}>Show older failures</a> (${counted(omitted_failures, "more", "more")}). `;
  return html`<p class="soft">${omitted_failures > 0 && more}${parts.length > 0 && `Other runs: ${parts.join(", ")}.`}</p>`;
}

/** @param {Overview} overview @param {LabelOf} labelOf */
export function failures(overview, labelOf) {
  const failed = new Map(overview.failures.map((failure) => [failure.job, failure]));
  const rows = overview.jobs
    .filter((job) => failed.has(job.id) || overview.open_errors?.[job.id])
    .toSorted((a, b) => lastActive(b) - lastActive(a))
    .map((job) => trouble(job, failed.get(job.id), overview.open_errors?.[job.id], labelOf(workspaceOf(job))));
  const none = source === "fleet" ? "No job has failed." : "No failure is waiting to be fixed.";
  return html`
    <section class="failures" key="failures">
      <h1>${source === "fleet" ? "Latest failures" : "Failures"}</h1>
      ${rows.length > 0 ? html`<${ArrowList} class="box" label="Failures">${rows}<//>` : html`<p>${none}</p>`}
      ${theRest(overview)}
    </section>`;
}

/** @param {Overview} overview @param {LabelOf} labelOf */
export function abandonedJobs(overview, labelOf) {
  const jobs = overview.jobs.filter((job) => job.abandoned);
  if (jobs.length === 0) return null;
  /** @param {Job} job */
  const row = (job) => html`
    <div class="trouble" key=${job.id}>
      ${heading(job, defaultLink(job), dotted(labelOf(job.workspace), job.id))}
      ${job.name && html`<code>${job.command}</code>`}
    </div>`;
  return html`
    <section class="abandoned" key="abandoned">
      <div class="heading">
        <h1>Abandoned</h1>
        <small>The agent that started them, or their workspace's folder, is gone.</small>
        <${Action} label="Stop" subject="the abandoned jobs" path="stop-abandoned" />
      </div>
      <${ArrowList} class="box" label="Abandoned jobs">${jobs.map(row)}<//>
    </section>`;
}
