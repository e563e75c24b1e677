// The front page: what is live, and a timeline of runs.

import { isFile } from "api";
import { fill, h } from "dom";
import { badge, byWorkspace, duration, link, title } from "format";
import { plots, ports } from "plots";
import { onChange, shared } from "state";
import { timeline } from "timeline";

const WINDOWS = { "All runs": Infinity, "Last 24 hours": 86_400_000, "Last hour": 3_600_000, "Last 10 minutes": 600_000 };

function card(job) {
  return h(
    "a",
    { class: "card", href: link(job.id), "data-key": job.id },
    h("div", { class: "heading" }, h("b", { class: "name" }, title(job)), ports(job), badge(job)),
    h("code", {}, job.command),
    plots(job) ?? h("p", { class: "empty" }, job.error ?? ""),
    h("small", {}, [job.id, job.pid && `PID ${job.pid}`, duration(job.duration_s)].filter(Boolean).join(" · ")),
  );
}

function liveJobs() {
  const groups = byWorkspace(shared.jobs.filter((job) => job.live || job.leftovers).toReversed(), shared.workspace);
  if (!groups.length) return h("p", { class: "empty" }, "No job is live. Try: prockeep start --name web -- npm run dev");
  return groups.map(([workspace, jobs]) =>
    h("section", { "data-key": workspace }, h("h3", {}, workspace), h("div", { class: "cards" }, jobs.map(card))),
  );
}

// A file's timeline ends where its history does.
function present() {
  const times = shared.jobs.map((job) => Date.parse(job.ended_at ?? job.started_at) || 0);
  return isFile ? Math.max(...times) : Date.now();
}

export function showOverview(view, signal) {
  const [live, runs] = [h("div"), h("div")];
  const options = Object.keys(WINDOWS).map((name) => h("option", {}, name));
  const range = h("select", { "aria-label": "Time range", onchange: draw }, options);

  function draw() {
    if (!shared.isLoaded) return;
    fill(live, liveJobs());
    fill(runs, timeline(shared.jobs, present(), WINDOWS[range.value]));
  }

  const heading = h("div", { class: "heading" }, h("h1", {}, "Timeline"), range);
  view.replaceChildren(h("div", { class: "page" }, h("h1", {}, isFile ? "Live when exported" : "Live"), live, heading, runs));
  onChange(draw, signal);
}
