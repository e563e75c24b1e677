// Each workspace's services and live jobs, as cards.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { defaultLink } from "../navigation/route.js";
import { Action } from "../parts/action.js";
import { addresses } from "../parts/addresses.js";
import { clues } from "../parts/clues.js";
import { clock, counted, dotted } from "../parts/format.js";
import { smallPlots } from "../parts/plot.js";
import { badge, badges, runTime, titleOf } from "../parts/states.js";
import { byWorkspace, inFixedOrder } from "../parts/workspaces.js";
import { source } from "../server/api.js";
import { hasProcesses } from "../server/vitals.js";

/** @typedef {(job: Job) => Vitals | undefined} VitalsOf */

const UP_WARNING =
  "Services that start get the environment of prockeep web, not that of the shell where they last ran. " +
  "If one needs a variable from that shell, run prockeep up there instead.";

/** One that has done its work counts too, as a migration does. @param {Service} service @param {Job | undefined} job */
function isUp(service, job) {
  const isWell = job && !job.failed && job.ready !== false;
  return Boolean(service.next_run || (isWell && (job.active || job.state === "exited")));
}

/** @param {Service} service @param {Job | undefined} job */
const isDown = (service, job) => !(service.next_run || job?.active);

/**
 * Both are always there, so that neither can take the other's place under the pointer.
 * @param {string} subject @param {{workspace: string, names?: string[]}} given @param {[Service, Job | undefined][]} services
 */
function upAndDown(subject, given, services) {
  const [areUp, areDown] = [isUp, isDown].map((holds) => services.every((each) => holds(...each)));
  return html`
    <${Action} label="Up" subject=${subject} path="up" given=${given} warning=${UP_WARNING} isSettled=${areUp} />
    <${Action} label="Down" subject=${subject} path="down" given=${given} isSettled=${areDown} isPointless=${areDown} />`;
}

/** @param {Job} job */
function timing(job) {
  if (!hasProcesses(job)) return job.ended_at && `ended ${clock(job.ended_at)}`;
  return dotted(job.live && `PID ${job.pid}`, runTime(job));
}

/** A card shows a job, a service, or both. @param {Job | undefined} job @param {Service | undefined} service @param {VitalsOf} vitalsOf @param {Overview} overview */
function card(job, service, vitalsOf, overview) {
  const vitals = job && vitalsOf(job);
  const name = service?.name ?? (job && titleOf(job));
  const errors = job && overview.open_errors?.[job.id];
  const isUnready = job?.state === "running" && job.ready === false;
  return html`
    <div class="card" data-row key=${service ? `service ${name}` : job?.id}>
      <div class="heading">
        ${job ? html`<a class="name" href=${defaultLink(job, vitals)}>${name}</a>` : html`<span class="name">${name}</span>`}
        ${job ? badges(job, vitals) : badge("done", service?.state ?? "")}
        ${errors && badge("bad", errors.counts ?? "")}
      </div>
      <div class="addresses ${job && hasProcesses(job) ? "" : "closed"}">${addresses(service?.url, vitals)}</div>
      ${job?.name && html`<code>${job.command}</code>`}
      ${job?.live && job.error && html`<p class="problem">${job.error}</p>`}
      ${errors ? clues(job, errors) : isUnready && service?.error_line && html`<code>${service.error_line}</code>`}
      ${vitals?.warnings.map((text) => html`<p class="warning">${text}</p>`)}
      ${job && smallPlots(job, vitals)}
      <div class="heading foot">
        <small>${dotted(job?.id, job && timing(job), service?.next_run && `next run ${clock(service.next_run)}`)}</small>
        ${service && upAndDown(service.name, { workspace: service.workspace, names: [service.name] }, [[service, job]])}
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

  const sections = [...folders].toSorted(inFixedOrder(overview)).flatMap((workspace) => {
    const services = overview.services.filter((service) => service.workspace === workspace);
    const others = (jobsOf.get(workspace) ?? []).filter(
      (job) => job.active && !services.some((each) => each.job === job.id),
    );
    const [label, note] = [labelOf(workspace), overview.notes?.[workspace]];
    if (services.length + others.length === 0 && !note) return [];
    /** @type {[Service, Job | undefined][]} */
    const withJobs = services.map((service) => [service, jobs.get(service.job ?? "")]);
    return html`
      <section class="workspace" key=${workspace}>
        <div class="heading">
          <h1>${label}</h1>
          <small class="name" title=${workspace}>${workspace}</small>
          ${services.length > 0 && upAndDown(`all services of ${label}`, { workspace }, withJobs)}
        </div>
        ${note && html`<p class="problem">${note}</p>`}
        <${ArrowList} class="cards" label=${label}>
          ${withJobs.map(([service, job]) => card(job, service, vitalsOf, overview))}
          ${others.map((job) => card(job, undefined, vitalsOf, overview))}
        <//>
      </section>`;
  });
  const unread = overview.unread_workspaces ?? 0;
  const limit = html`<p class="warning" key="unread">Services that have never run are not sought in ${counted(unread, "further workspace")}.</p>`;
  if (sections.length > 0) return [...sections, unread > 0 && limit];
  const hint = source === "home" && html` Start one with <code>prockeep start --name web -- npm run dev</code>.`;
  return html`<section><h1>Live jobs</h1><p>No job is live.${hint}</p></section>`;
}
