// The list of jobs, by workspace.

import { useMemo, useState } from "preact/hooks";
import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { defaultLink, jobLink } from "../navigation/route.js";
import { counted } from "../parts/format.js";
import { changed } from "../parts/forms.js";
import { titleOf } from "../parts/states.js";
import { byWorkspace, labelsFor } from "../parts/workspaces.js";

/** @param {Job} job @param {Route} route */
function entry(job, route) {
  const crashes = counted(job.crashes, "crash", "crashes");
  return html`
    <a key=${job.id} class=${job.tone} href=${defaultLink(job)} title=${job.command}
      aria-current=${job.id === route.job ? "page" : undefined}>
      <span class="dot" />
      <span class="name">${titleOf(job)}</span>
      ${job.has_hidden_crashes && html`<span class="state bad" title=${crashes} aria-label=${crashes}>✕${job.crashes}</span>`}
      <span class="state">${job.abandoned ? "abandoned" : job.words}</span>
      <span class="id">${job.id.split("/").pop()}</span>
    </a>`;
}

/** @param {Overview} overview @param {string} filter @param {Route} route */
function sections(overview, filter, route) {
  const labelOf = labelsFor(overview);
  const listed = [...byWorkspace(overview)].flatMap(([workspace, jobs]) => {
    /** @param {Job} job */
    const textOf = (job) => `${job.id} ${job.name ?? ""} ${job.command} ${job.words} ${labelOf(workspace)}`;
    const matching = jobs.filter((job) => textOf(job).toLowerCase().includes(filter.toLowerCase()));
    if (matching.length === 0) return [];
    return html`
      <section key=${workspace}>
        <h2 title=${workspace}>${labelOf(workspace)}</h2>
        ${matching.map((job) => entry(job, route))}
      </section>`;
  });
  const isUnlistedId = /^(.+\/)?j\d+$/.test(filter) && !overview.jobs.some((job) => job.id === filter);
  if (isUnlistedId) return [html`<a key="older" href=${jobLink(filter)}>Open ${filter}</a>`, ...listed];
  return listed.length > 0 || !filter
    ? listed
    : html`<p class="soft">No listed job matches. An id opens an older one.</p>`;
}

/** @param {{route: Route, overview?: Overview}} props */
export function Sidebar({ route, overview }) {
  const [filter, setFilter] = useState("");
  const listed = useMemo(() => overview && sections(overview, filter.trim(), route), [overview, filter, route]);

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const first = /** @type {HTMLElement | null} */ (document.querySelector(".jobs a"));
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    first?.focus();
    if (event.key === "Enter") first?.click();
  }

  return html`
    <nav aria-label="Jobs">
      <input id="filter" type="search" placeholder="Find a job  ( f )" aria-label="Find a job" onkeydown=${onKey}
        oninput=${changed(setFilter)} />
      <${ArrowList} class="jobs" label="Jobs">${listed}<//>
    </nav>`;
}
