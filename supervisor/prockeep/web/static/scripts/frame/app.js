// The frame around every view.

import { useEffect, useRef } from "preact/hooks";
import { Briefing } from "../briefing/briefing.js";
import { CommandsView } from "../conversations/commands.js";
import { ConversationsView } from "../conversations/list.js";
import { html } from "../html.js";
import { JobView } from "../job/job.js";
import { useRoute } from "../navigation/route.js";
import { labelsFor } from "../parts/workspaces.js";
import { SearchView } from "../search/search.js";
import { useOverview } from "../server/overview.js";
import { useNow, useQuery } from "../server/polling.js";
import { TestsView } from "../tests/tests.js";
import { Announcements } from "./announcements.js";
import { ageOf, banner } from "./banner.js";
import { Header } from "./header.js";
import { Sidebar } from "./sidebar.js";

const PULSE_MS = 1000;
/** @type {Record<string, string>} */
const TITLES = { search: "Search", tests: "Tests", conversations: "Conversations", conversation: "Conversation" };

/** @param {Route} route @param {Overview | undefined} overview @param {unknown} version */
function view(route, overview, version) {
  if (route.page === "job") return html`<${JobView} key=${route.job} route=${route} version=${version} />`;
  if (route.page === "search") return html`<${SearchView} route=${route} />`;
  if (route.page === "tests") return html`<${TestsView} route=${route} version=${version} />`;
  if (route.page === "conversation") return html`<${CommandsView} route=${route} version=${version} />`;
  if (route.page === "conversations")
    return html`<${ConversationsView} route=${route} version=${version} labelOf=${labelsFor(overview)} />`;
  return overview && html`<${Briefing} route=${route} overview=${overview} />`;
}

export function App() {
  const route = useRoute();
  /** @type {Polled<Pulse>} */
  const pulse = useQuery("pulse", {}, { everyMs: PULSE_MS, slowdown: 3, evenForFile: true });
  const version = `${pulse.value?.event} ${pulse.value?.stale} ${pulse.error?.cause}`;
  const overview = useOverview(version, route.page ? undefined : route.query.failures);
  const age = ageOf(pulse, overview, useNow());

  // After an upgrade, these scripts no longer fit the server.
  const build = useRef(pulse.value?.build);
  build.current ??= pulse.value?.build;
  if (pulse.value && pulse.value.build !== build.current) location.reload();

  useEffect(() => {
    const subject = route.page === "job" ? route.job : (TITLES[route.page] ?? overview.value?.name);
    document.title = subject ? `${subject} · prockeep` : "prockeep";
  });

  return html`
    <${Header} route=${route} />
    ${banner(age, overview.value)}
    <div class="columns ${age ? "old" : ""}">
      <${Sidebar} route=${route} overview=${overview.value} />
      <main>${view(route, overview.value, version)}</main>
    </div>
    <${Announcements} />`;
}
