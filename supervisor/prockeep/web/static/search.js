// Search results, each a link to its line.

import { call } from "api";
import { h } from "dom";
import { clock, link, size, title } from "format";
import { shared } from "state";

function hit(match) {
  const job = shared.jobs.find((each) => each.id === match.job);
  return h(
    "a",
    { class: "hit", href: link(match.job, "log", match.line), title: clock(match.time) },
    h("span", { class: "name" }, job ? `${match.job} ${title(job)}` : match.job),
    h("span", { class: "number" }, String(match.line)),
    h("span", { class: "text" }, match.text),
  );
}

export function showSearch(view, signal, query) {
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const [results, summary] = [h("div", { class: "box", hidden: true }), h("p", { class: "empty", role: "status" }, "Searching…")];
  const more = h("button", { type: "button", hidden: true, onclick: load }, "More");

  async function load() {
    try {
      const found = await call("search", parameters, { signal });
      const hits = found.matches.map(hit);
      results.append(...hits);
      hits[0]?.focus();
      parameters.cursor = found.cursor;
      [results.hidden, more.hidden] = [!results.childElementCount, !found.more];
      const gap = found.dropped_bytes ? ` ${size(found.dropped_bytes)} of output is no longer stored.` : "";
      summary.textContent = `Matching lines: ${results.childElementCount}${found.more ? " so far" : ""}.${gap}`;
    } catch (error) {
      summary.textContent = error.message;
    }
  }

  view.replaceChildren(h("div", { class: "page" }, h("h1", {}, `Search: ${parameters.pattern}`), summary, results, more));
  load();
}
