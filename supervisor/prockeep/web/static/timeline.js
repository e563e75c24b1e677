// Runs as bars over time, with one lane for each name or command.

import { h } from "dom";
import { clock, duration, link, state, title, tone } from "format";

const LANES = 30;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

const start = (job) => Date.parse(job.started_at ?? job.ended_at);

export function timeline(jobs, now, windowMs) {
  const end = (job) => (job.ended_at ? Date.parse(job.ended_at) : now);
  const runs = jobs.filter((job) => start(job) && end(job) >= now - windowMs);
  if (!runs.length) return h("p", { class: "empty" }, "Nothing ran in this time.");
  const from = Math.min(now - 10_000, Math.max(now - windowMs, Math.min(...runs.map(start))));
  const percent = (time) => (100 * (Math.max(time, from) - from)) / (now - from);

  function bar(job) {
    const label = `${job.id}: ${state(job)}, ${clock(start(job))}, ${duration(job.duration_s)}`;
    const style = { left: `${percent(start(job))}%`, width: `${percent(end(job)) - percent(start(job))}%` };
    const href = link(job.id, job.failed ? "why" : "log");
    return h("a", { href, class: `bar ${tone(job)}`, "data-key": job.id, title: label, "aria-label": label, style });
  }

  function lane([key, members]) {
    const failures = members.filter((job) => job.failed).length;
    return h(
      "div",
      { class: "lane", "data-key": key },
      h("span", { class: "name", title: members[0].command }, title(members[0])),
      h("span", { class: "failures" }, failures > 0 && `${failures} failed`),
      h("div", { class: "track" }, members.toReversed().map(bar)),
    );
  }

  const lanes = [...Map.groupBy(runs, (job) => `${job.workspace} ${title(job)}`)];
  const ticks = TICKS.map((part) => h("span", {}, clock(from + part * (now - from))));
  return h(
    "div",
    { class: "timeline" },
    lanes.slice(0, LANES).map(lane),
    h("div", { class: "axis" }, ticks),
    lanes.length > LANES && h("p", { class: "empty" }, `${lanes.length - LANES} older commands are in the list only.`),
  );
}
