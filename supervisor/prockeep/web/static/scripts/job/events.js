// A job's lifecycle events.

import { html } from "../html.js";
import { Page } from "../navigation/page.js";
import { clock, counted } from "../parts/format.js";
import { answer } from "../parts/problems.js";
import { useJobQuery } from "./query.js";

/** @param {JobEvents} found */
function table({ events, more, dropped_events }) {
  const rows = events.map(({ id, time, kind, detail }) => {
    const details = Object.entries(detail).map(([name, value]) => `${name}=${value}`);
    return html`<tr key=${id}><td>${clock(time)}</td><th>${kind}</th><td class="wraps">${details.join("  ")}</td></tr>`;
  });
  return html`
    ${dropped_events > 0 && html`<p class="warning">${counted(dropped_events, "older event")} did not fit the history.</p>`}
    ${more && html`<p class="warning">Only the latest ${counted(events.length, "event")} are shown.</p>`}
    <div class="box"><table><tbody>${rows}</tbody></table></div>`;
}

/** @param {{job: Job, route: Route}} props */
export function EventsTab({ job, route }) {
  /** @type {Polled<JobEvents>} */
  const events = useJobQuery(job, "events");
  return html`<${Page} route=${route} isReady=${Boolean(events.value)}>${answer(events, table)}<//>`;
}
