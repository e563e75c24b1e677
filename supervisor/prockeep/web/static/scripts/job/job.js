// One job: its facts and actions, over a row of tabs.

import { conversationLink, conversationTitle } from "../conversations/list.js";
import { html } from "../html.js";
import { LogTab } from "../log/tab.js";
import { jobLink } from "../navigation/route.js";
import { Action, announce } from "../parts/action.js";
import { addresses } from "../parts/addresses.js";
import { clock } from "../parts/format.js";
import { smallPlots } from "../parts/plot.js";
import { problem } from "../parts/problems.js";
import { badges, runTime, titleOf } from "../parts/states.js";
import { jobPath, source } from "../server/api.js";
import { useQuery } from "../server/polling.js";
import { hasProcesses, useVitals } from "../server/vitals.js";
import { TerminalTab } from "../terminal/tab.js";
import { DiffTab } from "./diff.js";
import { EventsTab } from "./events.js";
import { facts } from "./facts.js";
import { UsageTab } from "./usage.js";
import { WhyTab } from "./why.js";

const ENVIRONMENT_CHANGES =
  "prockeep keeps a job's environment only while the job is live. It will run with the environment of prockeep web, " +
  "not that of the shell that started it. If it needs a variable from that shell, restart it there instead.";

/** The fleet stores no samples, git states or screens. @param {Job} job */
function tabsOf(job) {
  const isWhole = source !== "fleet";
  const tabs = {
    Log: LogTab,
    Why: WhyTab,
    Diff: isWhole && DiffTab,
    Usage: isWhole && !job.recorded && UsageTab,
    Terminal: isWhole && job.pty && TerminalTab,
    Events: EventsTab,
  };
  return Object.entries(tabs).flatMap(([label, Tab]) => (Tab ? { label, name: label.toLowerCase(), Tab } : []));
}

/** @param {Job} job */
function actions(job) {
  if (job.recorded) return null; // it ran in an agent's own shell
  /** The job may end between the page's last look and the click. @param {{environment: string}} reply */
  function onRestarted(reply) {
    if (job.live && reply.environment !== "own")
      announce(job.id, `${job.id} had just ended, so it runs with the environment of prockeep web.`, "waiting");
  }
  return html`
    <${Action} label="Restart" subject=${job.id} path=${jobPath(job.id, "restart")}
      warning=${!job.live && ENVIRONMENT_CHANGES} onDone=${onRestarted} />
    <${Action} label="Stop" subject=${job.id} path=${jobPath(job.id, "stop")} isPointless=${!job.active} isSettled=${!job.active} />`;
}

/** @param {Job} job @param {Vitals | undefined} vitals */
function about(job, vitals) {
  const isWaiting = job.live && !hasProcesses(job);
  return html`
    <div class="about">
      <div>
        ${job.name && html`<code title=${job.command}>${job.command}</code>`}
        ${facts({
          Job: job.id,
          PID: job.live && !isWaiting && job.pid,
          Started: job.started_at && clock(job.started_at),
          [job.live ? "Up" : "Ran"]: !isWaiting && runTime(job),
          Attempt: job.attempt > 1 && job.attempt,
          In: job.cwd,
          "Run by":
            job.recorded &&
            job.owner &&
            !job.host &&
            html`<a href=${conversationLink(job.owner)}>${conversationTitle(job.owner)}</a>`,
        })}
        ${job.error && html`<p class="problem">${job.error}</p>`}
        ${vitals?.warnings.map((text) => html`<p class="warning">${text}</p>`)}
      </div>
      ${smallPlots(job, vitals)}
    </div>`;
}

/** @param {{route: Route, version: unknown}} props */
export function JobView({ route, version }) {
  /** @type {Polled<Job>} */
  const { value: job, error } = useQuery(jobPath(route.job), {}, { everyMs: 1000, version });
  const { vitalsOf, error: vitalsError } = useVitals(job ? [job] : [], route.job);
  if (!job || error?.cause === "not_found") return html`<div class="page">${problem(error)}</div>`;

  const [vitals, tabs] = [vitalsOf(job), tabsOf(job)];
  const open = tabs.find((tab) => tab.name === route.tab) ?? tabs[0];
  const links = tabs.map(
    (tab) =>
      html`<a href=${jobLink(job.id, tab.name)} aria-current=${tab === open ? "page" : undefined}>${tab.label}</a>`,
  );
  return html`
    <div class="job-top ${error ? "old" : ""}">
      <div class="heading">
        <h1 class="name" title=${job.command}>${titleOf(job)}</h1>
        <span class="labels">${badges(job, vitals)}${addresses(job.url, vitals)}</span>
        ${actions(job)}
      </div>
      ${about(job, vitals)}
      <nav class="tabs" aria-label="Views of the job">${links}</nav>
    </div>
    ${problem(error ?? vitalsError)}
    <${open.Tab} job=${job} route=${route} vitals=${vitals} />`;
}
