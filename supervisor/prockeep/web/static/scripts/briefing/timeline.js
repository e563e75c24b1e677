// Runs over time. Each name or command has a lane, and each attempt a bar.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { placeOf } from "../navigation/place.js";
import { defaultLink, jobLink } from "../navigation/route.js";
import { clock, counted, dotted, duration } from "../parts/format.js";
import { changed } from "../parts/forms.js";
import { useRedraw } from "../parts/redraw.js";
import { titleOf } from "../parts/states.js";
import { lastActive, workspaceOf } from "../parts/workspaces.js";

/** @type {Record<string, number>} */
const RANGES_MS = {
  "All listed runs": Infinity,
  "Last 24 hours": 86_400_000,
  "Last hour": 3_600_000,
  "Last 10 minutes": 600_000,
};
const QUIET_LANES = 15; // a lane with a live job or a failure always shows
const SHORTEST_SPAN_MS = 10_000;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** @typedef {{job: Job, outcome: Outcome, number: number, start: number, end: number, href: string}} Bar */

/** @param {Job} job @param {number} now @returns {Bar[]} */
function barsOf(job, now) {
  /** @param {Outcome} outcome @param {number} number */
  function bar(outcome, number) {
    const start = Date.parse(outcome.started_at ?? outcome.ended_at ?? "");
    const end = outcome.ended_at ? Date.parse(outcome.ended_at) : now;
    const href = number === job.attempt ? defaultLink(job) : jobLink(job.id, "log", { attempt: number });
    return { job, outcome, number, start, end, href };
  }
  if (job.attempts.length > 0) return job.attempts.map((attempt) => bar(attempt, attempt.number));
  return job.started_at || job.ended_at ? [bar(job, job.attempt)] : [];
}

/** @param {Bar[]} bars */
function troubleIn(bars) {
  const jobs = [...new Set(bars.map((bar) => bar.job))];
  const hasRetries = jobs.some((job) => job.attempt > 1 || job.live);
  const count = jobs.reduce((sum, job) => sum + Math.max(job.crashes, Number(job.failed)), 0);
  return count > 0 && (hasRetries ? counted(count, "crash", "crashes") : `${count} failed`);
}

/** @param {Bar[]} bars @param {string} place @param {(time: number) => number} percentOf */
function lane(bars, place, percentOf) {
  const [{ job }] = bars;
  const drawn = bars
    .toSorted((a, b) => a.start - b.start)
    .map(({ job, outcome, number, start, end, href }) => {
      const attempt = job.attempt > 1 && `attempt ${number}`;
      const label = dotted(job.id, attempt, outcome.words, clock(start), duration((end - start) / 1000));
      const style = { left: `${percentOf(start)}%`, width: `${percentOf(end) - percentOf(start)}%` };
      return html`<a key="${job.id} ${number}" class="bar ${outcome.tone}" href=${href} title=${label} aria-label=${label} style=${style} />`;
    });
  return html`
    <div class="lane" data-row key="${workspaceOf(job)} ${titleOf(job)}">
      <span class="name" title="${job.command} in ${workspaceOf(job)}">${titleOf(job)} <small>${place}</small></span>
      <span class="count">${troubleIn(bars)}</span>
      <div class="track">${drawn}</div>
    </div>`;
}

/** @param {{route: Route, overview: Overview, labelOf: (workspace: string) => string}} props */
export function Timeline({ route, overview, labelOf }) {
  const place = placeOf(route.hash);
  const redraw = useRedraw();
  /** @param {Place} change */
  function choose(change) {
    Object.assign(place, change);
    redraw();
  }
  const range = place.range ?? Object.keys(RANGES_MS)[0];

  const now = Date.parse(overview.exported_at ?? overview.now);
  const jobs = overview.jobs.toSorted((a, b) => lastActive(b) - lastActive(a));
  const bars = jobs.flatMap((job) => barsOf(job, now)).filter((bar) => bar.end >= now - RANGES_MS[range]);
  const earliest = bars.reduce((least, bar) => Math.min(least, bar.start), now - SHORTEST_SPAN_MS);
  const from = Math.max(earliest, now - RANGES_MS[range]);
  /** @param {number} time */
  const percentOf = (time) => (100 * (Math.min(Math.max(time, from), now) - from)) / (now - from);

  const lanes = [...Map.groupBy(bars, ({ job }) => `${workspaceOf(job)} ${titleOf(job)}`).values()];
  const quiet = lanes.filter((each) => !troubleIn(each) && !each[0].job.active);
  const hidden = new Set(place.showsAllLanes ? [] : quiet.slice(QUIET_LANES));
  const hasSeveralWorkspaces = new Set(jobs.map(workspaceOf)).size > 1;
  /** @param {Bar[]} each */
  const drawn = (each) => lane(each, hasSeveralWorkspaces ? labelOf(workspaceOf(each[0].job)) : "", percentOf);

  const chart = html`
    <${ArrowList} class="box" label="Timeline">
      ${lanes.filter((each) => !hidden.has(each)).map(drawn)}
      <div class="axis">${TICKS.map((share) => html`<span>${clock(from + share * (now - from))}</span>`)}</div>
    <//>`;
  return html`
    <section class="timeline">
      <div class="heading">
        <h1>Timeline</h1>
        <select aria-label="Time range" value=${range} onchange=${changed((range) => choose({ range }))}>
          ${Object.keys(RANGES_MS).map((name) => html`<option>${name}</option>`)}
        </select>
      </div>
      ${bars.length > 0 ? chart : html`<p>Nothing ran in this time.</p>`}
      ${
        quiet.length > QUIET_LANES &&
        html`
          <button type="button" onclick=${() => choose({ showsAllLanes: !place.showsAllLanes })}>
            ${place.showsAllLanes ? "Show fewer" : `Show ${hidden.size} more that did not fail`}
          </button>`
      }
    </section>`;
}
