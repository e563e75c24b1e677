// The frame around every view.

import { useEffect, useRef } from "preact/hooks";
import { Briefing } from "../briefing/briefing.js";
import { html } from "../html.js";
import { JobView } from "../job/job.js";
import { useRoute } from "../navigation/route.js";
import { SearchView } from "../search/search.js";
import { useOverview } from "../server/overview.js";
import { useNow, useQuery } from "../server/polling.js";
import { Announcements } from "./announcements.js";
import { ageOf, banner } from "./banner.js";
import { Header } from "./header.js";
import { Sidebar } from "./sidebar.js";

const PULSE_MS = 1000;

/** @param {Route} route @param {Overview | undefined} overview @param {unknown} version */
function view(route, overview, version) {
  if (route.page === "job") return html`<${JobView} key=${route.job} route=${route} version=${version} />`;
  if (route.page === "search") return html`<${SearchView} route=${route} />`;
  return overview && html`<${Briefing} route=${route} overview=${overview} />`;
}

export function App() {
  const route = useRoute();
  /** @type {Polled<Pulse>} */
  const pulse = useQuery("pulse", {}, { everyMs: PULSE_MS, slowdown: 3 });
  const version = `${pulse.value?.event} ${pulse.value?.stale} ${pulse.error?.cause}`;
  const overview = useOverview(version);
  const age = ageOf(pulse, overview, useNow());

  // After an upgrade, these scripts no longer fit the server.
  const build = useRef(pulse.value?.build);
  build.current ??= pulse.value?.build;
  if (pulse.value && pulse.value.build !== build.current) location.reload();

  useEffect(() => {
    const subject = route.page === "job" ? route.job : route.page === "search" ? "Search" : overview.value?.name;
    document.title = subject ? `${subject} · prockeep` : "prockeep";
  });

  return html`
    <${Header} route=${route} />
    ${banner(age, overview.value)}
    <${Announcements} />
    <div class="columns ${age ? "old" : ""}">
      <${Sidebar} route=${route} overview=${overview.value} />
      <main>${view(route, overview.value, version)}</main>
    </div>`;
}
