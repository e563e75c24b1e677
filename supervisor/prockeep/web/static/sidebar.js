// The jobs by workspace, live ones first.

import { fill, h } from "dom";
import { byWorkspace, folder, link, state, title, tone } from "format";
import { shared } from "state";

const list = document.getElementById("jobs");

function entry(job) {
  const isOpen = location.hash.split("/")[2] === job.id;
  return h(
    "a",
    { href: link(job.id), "data-key": job.id, class: tone(job), "aria-current": isOpen && "page", title: job.command },
    h("span", { class: "dot" }),
    h("span", { class: "name" }, title(job)),
    h("span", { class: "state" }, state(job)),
    h("span", { class: "id" }, job.id),
  );
}

export function drawSidebar() {
  const sections = byWorkspace(shared.jobs, shared.workspace).map(([workspace, jobs]) =>
    h(
      "section",
      { "data-key": workspace },
      h("h2", { title: workspace }, folder(workspace)),
      jobs.toSorted((a, b) => b.live - a.live).map(entry),
    ),
  );
  fill(list, sections);
}

export function moveFocus(step) {
  const links = [...list.querySelectorAll("a")];
  const focused = links.indexOf(document.activeElement);
  const from = focused >= 0 ? focused : links.findIndex((each) => each.ariaCurrent);
  links[Math.max(0, Math.min(from + step, links.length - 1))]?.focus();
}
