// The lines that a search has found, each a link into its log.

import { useEffect, useState } from "preact/hooks";
import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { Page } from "../navigation/page.js";
import { placeOf } from "../navigation/place.js";
import { jobLink } from "../navigation/route.js";
import { clock, counted } from "../parts/format.js";
import { missingOutput, problem } from "../parts/problems.js";
import { useRedraw } from "../parts/redraw.js";
import { styledText } from "../parts/runs.js";
import { get } from "../server/api.js";

/** @typedef {Hits & {searchedAt: number}} Results */

/** Results stay in memory for Back. After a reload, as many are asked for again. @type {WeakMap<Place, Results>} */
const kept = new WeakMap();

/** @param {Route} route */
function useHits(route) {
  const place = placeOf(route.hash);
  const [error, setError] = useState(/** @type {Error | undefined} */ (undefined));
  const [request] = useState({ isUnderWay: false, leaving: new AbortController() });
  const redraw = useRedraw();

  async function loadMore() {
    if (request.isUnderWay) return;
    const earlier = kept.get(place);
    request.isUnderWay = true;
    try {
      const page = earlier ? { cursor: earlier.cursor } : { limit: place.hits || null };
      /** @type {Hits} */
      const found = await get("search", { ...route.query, ...page }, request.leaving.signal);
      const matches = [...(earlier?.matches ?? []), ...found.matches];
      kept.set(place, { ...found, matches, searchedAt: earlier?.searchedAt ?? Date.now() });
      place.hits = matches.length;
      setError(undefined);
    } catch (thrown) {
      setError(/** @type {Error} */ (thrown));
    }
    request.isUnderWay = false;
    redraw();
  }

  useEffect(() => {
    if (!kept.has(place)) loadMore();
    return () => request.leaving.abort();
  }, []);
  return { results: kept.get(place), error, loadMore };
}

/** @param {Hit} hit @param {Route} route */
function hitLink(hit, route) {
  const { pattern, mode, ignore_case } = route.query;
  return html`
    <a class="hit" href=${jobLink(hit.job, "log", { line: hit.line, pattern, mode, ignore_case })} title=${clock(hit.time)}>
      <span class="name">${hit.job} ${hit.label}</span>
      <span class="number">${hit.line}</span>
      <span class="text">${styledText(hit.runs)}</span>
    </a>`;
}

/** @param {{route: Route, children: unknown}} props */
export function HitsPage({ route, children }) {
  const { results, error, loadMore } = useHits(route);
  const links = results?.matches.map((hit) => hitLink(hit, route)) ?? [];
  const count = `${counted(links.length, "matching line")}${results?.more ? " so far" : ""}`;
  placeOf(route.hash).focus ??= links[0] && /** @type {any} */ (links[0]).props.href;
  return html`
    <${Page} route=${route} isReady=${Boolean(results)}>
      ${children}
      <p class="soft" role="status">${results ? `${count}, as of ${clock(results.searchedAt)}.` : !error && "Searching…"}</p>
      ${results && missingOutput(results)}
      ${links.length > 0 && html`<${ArrowList} class="box" label="Matching lines">${links}<//>`}
      ${problem(error)}
      ${(results?.more || error) && html`<button type="button" onclick=${loadMore}>${results ? "More" : "Try again"}</button>`}
    <//>`;
}
