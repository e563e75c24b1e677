// Each workspace's services and live jobs, as cards.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { defaultLink } from "../navigation/route.js";
import { Action } from "../parts/action.js";
import { addresses } from "../parts/addresses.js";
import { clock, dotted } from "../parts/format.js";
import { smallPlots } from "../parts/plot.js";
import { badge, badges, runTime, titleOf } from "../parts/states.js";
import { byWorkspace } from "../parts/workspaces.js";
import { source } from "../server/api.js";
import { hasProcesses } from "../server/vitals.js";

/** @typedef {(job: Job) => Vitals | undefined} VitalsOf */

const UP_WARNING =
  "Services that start get the environment of prockeep web, not that of the shell where they last ran. " +
  "If one needs a variable from that shell, run prockeep up there instead.";

/** @param {string} workspace @param {string} subject @param {string[]} [names] */
function upButton(workspace, subject, names) {
  return html`<${Action} key="up" label="Up" subject=${subject} path="up" given=${{ workspace, names }} warning=${UP_WARNING} />`;
}

/** @param {string} workspace @param {string} subject @param {string[]} [names] */
function downButton(workspace, subject, names) {
  return html`<${Action} key="down" label="Down" subject=${subject} path="down" given=${{ workspace, names }} />`;
}

/** @param {Job} job */
function timing(job) {
  if (!hasProcesses(job)) return job.ended_at && `ended ${clock(job.ended_at)}`;
  return dotted(job.live && `PID ${job.pid}`, runTime(job));
}

/** A card shows a job, a service, or both. @param {Job | undefined} job @param {Service | undefined} service @param {VitalsOf} vitalsOf */
function card(job, service, vitalsOf) {
  const vitals = job && vitalsOf(job);
  const name = service?.name ?? (job && titleOf(job));
  const button = job?.active || service?.next_run ? downButton : upButton;
  const isUnready = job?.state === "running" && job.ready === false;
  return html`
    <div class="card" data-row key=${service ? `service ${name}` : job?.id}>
      <div class="heading">
        ${job ? html`<a class="name" href=${defaultLink(job)}>${name}</a>` : html`<span class="name">${name}</span>`}
        ${job ? badges(job, vitals) : badge("done", service?.state ?? "")}
      </div>
      <div class="addresses ${job && hasProcesses(job) ? "" : "closed"}">${addresses(service?.url, vitals)}</div>
      ${job?.name && html`<code>${job.command}</code>`}
      ${job?.live && job.error && html`<p class="problem">${job.error}</p>`}
      ${isUnready && service?.error_line && html`<code>${service.error_line}</code>`}
      ${vitals?.warnings.map((text) => html`<p class="warning">${text}</p>`)}
      ${job && smallPlots(job, vitals)}
      <div class="heading foot">
        <small>${dotted(job?.id, job && timing(job), service?.next_run && `next run ${clock(service.next_run)}`)}</small>
        ${service && button(service.workspace, service.name, [service.name])}
      </div>
    </div>`;
}

/** @param {Overview} overview @param {(workspace: string) => string} labelOf @param {VitalsOf} vitalsOf */
export function workspaces(overview, labelOf, vitalsOf) {
  const jobsOf = byWorkspace(overview);
  const jobs = new Map(overview.jobs.map((job) => [job.id, job]));
  const folders = new Set(
    [overview.workspace ?? [], ...jobsOf.keys(), overview.services.map((each) => each.workspace)].flat(),
  );

  const sections = [...folders].flatMap((workspace) => {
    const services = overview.services.filter((service) => service.workspace === workspace);
    const others = (jobsOf.get(workspace) ?? []).filter(
      (job) => job.active && !services.some((each) => each.job === job.id),
    );
    const [label, note] = [labelOf(workspace), overview.notes?.[workspace]];
    if (services.length + others.length === 0 && !note) return [];
    const subject = `all services of ${label}`;
    return html`
      <section class="workspace" key=${workspace}>
        <div class="heading">
          <h1>${label}</h1>
          <small class="name" title=${workspace}>${workspace}</small>
          ${services.length > 0 && [upButton(workspace, subject), downButton(workspace, subject)]}
        </div>
        ${note && html`<p class="problem">${note}</p>`}
        <${ArrowList} class="cards" label=${label}>
          ${services.map((service) => card(jobs.get(service.job ?? ""), service, vitalsOf))}
          ${others.map((job) => card(job, undefined, vitalsOf))}
        <//>
      </section>`;
  });
  if (sections.length > 0) return sections;
  const hint = source === "home" && html` Start one with <code>prockeep start --name web -- npm run dev</code>.`;
  return html`<section><h1>Live jobs</h1><p>No job is live.${hint}</p></section>`;
}
