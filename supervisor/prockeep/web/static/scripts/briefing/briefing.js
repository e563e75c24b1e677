// The front page: what is wrong, what runs in each workspace, and a timeline.

import { conversationRows } from "../conversations/list.js";
import { html } from "../html.js";
import { Page } from "../navigation/page.js";
import { problem } from "../parts/problems.js";
import { labelsFor } from "../parts/workspaces.js";
import { useVitals } from "../server/vitals.js";
import { abandonedJobs, failures } from "./failures.js";
import { hosts } from "./hosts.js";
import { Timeline } from "./timeline.js";
import { workspaces } from "./workspaces.js";

/** @param {Overview} overview @param {(workspace: string) => string} labelOf */
function latestConversations({ conversations: latest }, labelOf) {
  if (!latest?.conversations.length) return null;
  return html`
    <section key="conversations">
      <h1>${latest.more ? "Latest conversations" : "Conversations"}</h1>
      ${conversationRows(latest.conversations, labelOf)}
    </section>`;
}

/** @param {{route: Route, overview: Overview}} props */
export function Briefing({ route, overview }) {
  const { vitalsOf, isLoading, error } = useVitals(overview.jobs);
  const labelOf = labelsFor(overview);
  return html`
    <${Page} route=${route} willGrow=${isLoading}>
      ${problem(error)}
      ${failures(overview, labelOf)}
      ${abandonedJobs(overview, labelOf)}
      ${overview.fleet && hosts(overview.fleet, overview.now)}
      ${workspaces(overview, labelOf, vitalsOf)}
      ${latestConversations(overview, labelOf)}
      <${Timeline} route=${route} overview=${overview} labelOf=${labelOf} />
    <//>`;
}
