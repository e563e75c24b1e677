// Runs over time. Each name, command or conversation has a lane, and each attempt a bar.

import { useRef } from "preact/hooks";
import { conversationLink, conversationTitle } from "../conversations/list.js";
import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { placeOf } from "../navigation/place.js";
import { defaultLink, jobLink } from "../navigation/route.js";
import { aimedAt } from "../navigation/steady.js";
import { clock, counted, dotted, duration } from "../parts/format.js";
import { changed } from "../parts/forms.js";
import { useRedraw } from "../parts/redraw.js";
import { titleOf } from "../parts/states.js";
import { lastActive, workspaceOf } from "../parts/workspaces.js";
import { slotsOf, tracksOf } from "./lane_layout.js";

/** @type {Record<string, number>} */
const RANGES_MS = {
  "All listed runs": Infinity,
  "Last 24 hours": 86_400_000,
  "Last hour": 3_600_000,
  "Last 10 minutes": 600_000,
};
const ZOOMED = "Zoomed";
const QUIET_LANES = 15; // a lane with a live job or a failure always shows
const SHORTEST_RANGE_MS = 10_000;
const SHORTEST_ZOOM_MS = 10;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** @typedef {Span & {job: Job, outcome: Outcome, number: number, href: string}} Bar */
/** @typedef {{percentOf: (time: number) => number, zoomTo: (span: Span) => void}} Scale */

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

/** @param {import("./lane_layout.js").Slot<Bar>} slot @param {Scale} scale */
function drawSlot({ runs, left, right }, { zoomTo }) {
  const [{ job, outcome, number, start, end, href }] = runs;
  const [key, style] = [`${job.id} ${number}`, { left: `${left}%`, width: `${right - left}%` }];
  if (runs.length > 1) {
    const failed = runs.filter((each) => each.outcome.tone === "bad").length;
    const label = `Zoom in on ${runs.length} runs, of which ${failed} failed`;
    const span = { start, end: runs.at(-1)?.end ?? end };
    return html`
      <button type="button" key=${key} class="fold ${failed ? "bad" : "done"}" title=${label} aria-label=${label}
        style=${style} onclick=${() => zoomTo(span)}>${runs.length}</button>`;
  }
  const which = job.recorded ? job.command : job.attempt > 1 && `attempt ${number}`;
  const label = dotted(job.id, which, outcome.words, clock(start), duration((end - start) / 1000));
  return html`<a key=${key} class="bar ${outcome.tone}" href=${href} title=${label} aria-label=${label} style=${style} />`;
}

/** @param {Job} job */
const laneOf = (job) => `${workspaceOf(job)} ${job.recorded ? job.owner : titleOf(job)}`;

/** @param {Bar[]} bars @param {string} place @param {Scale} scale */
function lane(bars, place, scale) {
  const [{ job }] = bars;
  const owner = job.recorded && job.owner;
  const title = owner && !job.host ? html`<a href=${conversationLink(owner)}>${conversationTitle(owner)}</a>` : owner;
  /** @param {Bar[]} runs */
  const track = (runs) =>
    html`<div class="track">${slotsOf(runs, scale.percentOf).map((slot) => drawSlot(slot, scale))}</div>`;
  return html`
    <div class="lane" data-row key=${laneOf(job)}>
      <span class="name" title="${owner || job.command} in ${workspaceOf(job)}">${title || titleOf(job)} <small>${place}</small></span>
      <span class="count">${troubleIn(bars)}</span>
      <div>${tracksOf(bars).map(track)}</div>
    </div>`;
}

/** Zooming in keeps the latest start in view. @param {Span} view @param {Bar[]} bars @param {(span: Span) => void} zoomTo */
function zoomButtons({ start, end }, bars, zoomTo) {
  const [half, fixed] = [(end - start) / 2, bars.reduce((latest, bar) => Math.max(latest, bar.start), start)];
  const centre = fixed > start ? fixed : start + half;
  /** @type {[string, string, Span][]} */
  const moves = [
    ["Earlier", "‹", { start: start - half, end: end - half }],
    ["Zoom in", "+", { start: (start + centre) / 2, end: (end + centre) / 2 }],
    ["Zoom out", "−", { start: start - half, end: end + half }],
    ["Later", "›", { start: start + half, end: end + half }],
  ];
  const buttons = moves.map(
    ([label, sign, span]) =>
      html`<button type="button" aria-label=${label} title=${label} onclick=${() => zoomTo(span)}>${sign}</button>`,
  );
  return html`<${ArrowList} class="zoom" label="Zoom">${buttons}<//>`;
}

/** @param {{route: Route, overview: Overview, labelOf: (workspace: string) => string}} props */
export function Timeline({ route, overview, labelOf }) {
  const place = placeOf(route.hash);
  const redraw = useRedraw();
  const lastView = useRef(/** @type {Span | undefined} */ (undefined));
  /** @param {Place} change */
  function choose(change) {
    Object.assign(place, change);
    lastView.current = undefined;
    redraw();
  }
  const range = place.range ?? Object.keys(RANGES_MS)[0];

  const now = Date.parse(overview.exported_at ?? overview.now);
  const jobs = overview.jobs.toSorted((a, b) => lastActive(b) - lastActive(a));
  const all = jobs.flatMap((job) => barsOf(job, now));
  const inRange = all.filter((bar) => bar.end >= now - RANGES_MS[range]);
  const earliest = inRange.reduce((least, bar) => Math.min(least, bar.start), now - SHORTEST_RANGE_MS);
  // Time stands still while the user aims at a bar.
  const held = aimedAt()?.closest(".lane") ? lastView.current : undefined;
  const view = place.zoom ?? held ?? { start: Math.max(earliest, now - RANGES_MS[range]), end: now };
  lastView.current = view;
  const bars = all.filter((bar) => bar.end >= view.start && bar.start <= view.end);

  /** @type {Scale} */
  const scale = {
    percentOf: (time) =>
      (100 * (Math.min(Math.max(time, view.start), view.end) - view.start)) / (view.end - view.start),
    zoomTo({ start, end }) {
      const [length, last] = [Math.max(end - start, SHORTEST_ZOOM_MS), Math.min(end, now)];
      const showsAll = last - length <= earliest && last === now;
      choose({ zoom: showsAll ? undefined : { start: last - length, end: last } });
    },
  };

  const lanes = [...Map.groupBy(bars, ({ job }) => laneOf(job)).values()];
  const quiet = lanes.filter((each) => !troubleIn(each) && !each[0].job.active);
  const hidden = new Set(place.showsAllLanes ? [] : quiet.slice(QUIET_LANES));
  const hasSeveralWorkspaces = new Set(jobs.map(workspaceOf)).size > 1;
  /** @param {Bar[]} each */
  const drawn = (each) => lane(each, hasSeveralWorkspaces ? labelOf(workspaceOf(each[0].job)) : "", scale);

  return html`
    <section class="timeline" key="timeline">
      <div class="heading">
        <h1>Timeline</h1>
        ${zoomButtons(view, bars, scale.zoomTo)}
        <select aria-label="Time range" value=${place.zoom ? ZOOMED : range}
          onchange=${changed((range) => choose({ range, zoom: undefined }))}>
          ${Object.keys(RANGES_MS).map((name) => html`<option>${name}</option>`)}
          <option hidden disabled>${ZOOMED}</option>
        </select>
      </div>
      <${ArrowList} class="box" label="Timeline">
        ${bars.length > 0 ? lanes.filter((each) => !hidden.has(each)).map(drawn) : html`<p>Nothing ran in this time.</p>`}
        <div class="axis">${TICKS.map((share) => html`<span>${clock(view.start + share * (view.end - view.start))}</span>`)}</div>
      <//>
      ${
        quiet.length > QUIET_LANES &&
        html`
          <button type="button" onclick=${() => choose({ showsAllLanes: !place.showsAllLanes })}>
            ${place.showsAllLanes ? "Show fewer" : `Show ${hidden.size} more that did not fail`}
          </button>`
      }
    </section>`;
}
