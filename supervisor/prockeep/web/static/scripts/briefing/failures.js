// The jobs that need someone's attention.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { defaultLink } from "../navigation/route.js";
import { Action } from "../parts/action.js";
import { clock, counted, dotted, number } from "../parts/format.js";
import { badges, titleOf } from "../parts/states.js";
import { lastActive, workspaceOf } from "../parts/workspaces.js";
import { source } from "../server/api.js";

/** @typedef {(workspace: string) => string} LabelOf */

/** @param {Job} job @param {string} about @param {string | null | undefined} line */
function row(job, about, line) {
  return html`
    <a class="trouble" key=${job.id} href=${defaultLink(job)}>
      <span class="heading"><b class="name">${titleOf(job)}</b>${badges(job)}<small>${about}</small></span>
      ${line && html`<code>${line}</code>`}
    </a>`;
}

/** Gather the unfixed failures, the broken services, and the jobs that are crashing now. @param {Overview} overview */
function inTrouble(overview) {
  /** @type {Map<string | null, Omit<Failure, "job">>} */
  const explained = new Map(overview.failures.map((failure) => [failure.job, failure]));
  const services = new Map(overview.services.map((service) => [service.job, service]));
  return overview.jobs.flatMap((job) => {
    const service = services.get(job.id);
    const isBroken = job.crash_loop || (job.failed && (job.live || service !== undefined));
    const failure = explained.get(job.id) ?? (isBroken && { times: 1, error_line: service?.error_line });
    return failure ? { job, times: failure.times, line: failure.error_line ?? job.error } : [];
  });
}

/** @param {Overview} overview */
function theRest({ omitted_failures, counts = {} }) {
  const words = {
    passed: "passed",
    fixed: "failed and since fixed",
    stopped: "stopped",
    harmless: "failed harmlessly",
    older: "older",
  };
  const parts = Object.entries(words).flatMap(([name, text]) =>
    counts[name] ? `${number(counts[name])} ${text}` : [],
  );
  const omitted = omitted_failures > 0 && `This list leaves out ${counted(omitted_failures, "more failure")}. `;
  return html`<p class="soft">${omitted}${parts.length > 0 && `Other runs: ${parts.join(", ")}.`}</p>`;
}

/** @param {Overview} overview @param {LabelOf} labelOf */
export function failures(overview, labelOf) {
  const found = inTrouble(overview).toSorted((a, b) => lastActive(b.job) - lastActive(a.job));
  const rows = found.map(({ job, times, line }) => {
    const about = dotted(
      times > 1 && `failed ${times} times`,
      labelOf(workspaceOf(job)),
      job.id,
      job.ended_at && clock(job.ended_at),
    );
    return row(job, about, line);
  });
  const none = source === "fleet" ? "No job has failed." : "No failure is waiting to be fixed.";
  return html`
    <section class="failures">
      <h1>${source === "fleet" ? "Latest failures" : "Failures"}</h1>
      ${rows.length > 0 ? html`<${ArrowList} class="box" label="Failures">${rows}<//>` : html`<p>${none}</p>`}
      ${theRest(overview)}
    </section>`;
}

/** @param {Overview} overview @param {LabelOf} labelOf */
export function abandonedJobs(overview, labelOf) {
  const jobs = overview.jobs.filter((job) => job.abandoned);
  if (jobs.length === 0) return null;
  return html`
    <section class="abandoned">
      <div class="heading">
        <h1>Abandoned</h1>
        <small>The agent that started them, or their workspace's folder, is gone.</small>
        <${Action} label="Stop" subject="the abandoned jobs" path="stop-abandoned" />
      </div>
      <${ArrowList} class="box" label="Abandoned jobs">
        ${jobs.map((job) => row(job, dotted(labelOf(job.workspace), job.id), job.name && job.command))}
      <//>
    </section>`;
}
