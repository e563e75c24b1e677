// The recorded commands of one conversation, newest first.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { Page } from "../navigation/page.js";
import { defaultLink, visit } from "../navigation/route.js";
import { clock, dotted, duration, oneLine } from "../parts/format.js";
import { usePagedQuery } from "../parts/paging.js";
import { answer } from "../parts/problems.js";
import { badge } from "../parts/states.js";
import { conversationLink, conversationTitle } from "./list.js";

const AT_FIRST = 200;

/** @param {Job} job */
function row(job) {
  return html`
    <a class="command ${job.tone}" key=${job.id} href=${defaultLink(job)} title=${job.command}>
      <small>${clock(job.started_at ?? "")}</small>
      <span class="dot" />
      <code>${oneLine(job.command)}</code>
      ${job.exit_code !== 0 && badge(job.tone, job.words)}
      <small>${dotted(job.duration_s && duration(job.duration_s), job.id)}</small>
    </a>`;
}

/** @param {{route: Route, version: unknown}} props */
export function CommandsView({ route, version }) {
  const { owner = "", failed } = route.query;
  const [found, more] = usePagedQuery(route, "commands", { owner, failed }, AT_FIRST, version);
  /** @param {{jobs: Job[], more: boolean}} value */
  const show = (value) =>
    value.jobs.length > 0
      ? [html`<${ArrowList} class="box" label="Commands">${value.jobs.map(row)}<//>`, value.more && more]
      : html`<p>The history holds no ${failed && "failed "}command of this conversation.</p>`;
  return html`
    <${Page} route=${route} isReady=${Boolean(found.value)}>
      <div class="heading">
        <h1>${conversationTitle(owner)}</h1>
        <small class="name fills">${found.value?.jobs[0]?.workspace}</small>
        <label class="tick">
          <input type="checkbox" checked=${Boolean(failed)}
            onchange=${() => visit(conversationLink(owner, { failed: failed ? null : "true" }))} /> Only failures
        </label>
      </div>
      ${answer(found, show)}
    <//>`;
}
