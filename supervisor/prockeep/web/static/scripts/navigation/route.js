// The views' addresses, which stand after the #.

import { useEffect, useState } from "preact/hooks";
import { queryString } from "../server/api.js";
import { forgetPlace } from "./place.js";

/** @param {Arguments} query */
const suffix = (query) => queryString(query).replace(/^./, "?$&");

/** @param {string} job @param {string} [tab] @param {Arguments} [query] */
export const jobLink = (job, tab = "log", query = {}) => `#/job/${encodeURIComponent(job)}/${tab}${suffix(query)}`;

/** A job that waits for input opens where one can answer, and a failed one on the reason. @param {Job} job @param {Vitals} [vitals] */
export function defaultLink(job, vitals) {
  return jobLink(job.id, job.pty && vitals?.waiting_for_input ? "terminal" : job.failed ? "why" : "log");
}

/** @param {string} page @param {Arguments} [query] */
export const viewLink = (page, query = {}) => `#/${page}${suffix(query)}`;

/** @param {Arguments} query */
export const searchLink = (query) => viewLink("search", query);

/** Open a view afresh, even if it is the open one. @param {string} hash */
export function visit(hash) {
  if (hash !== location.hash) {
    location.hash = hash;
    return;
  }
  history.replaceState(null, "");
  dispatchEvent(new Event("hashchange"));
}

let visits = 0;

/** Back, Forward and a reload return to the user's place. A new link to a line or a search starts afresh. */
function arrive() {
  const hash = location.hash || "#/";
  const [path, query] = hash.split("?");
  const [, page, job = "", tab = "log"] = path.split("/");
  if (query && !history.state?.isVisited) forgetPlace(hash);
  history.replaceState({ isVisited: true }, "");
  const parts = new URLSearchParams(`job=${job}`); // unlike decodeURIComponent, it takes a mistyped address
  visits += 1;
  return {
    hash,
    page,
    job: parts.get("job") ?? "",
    tab,
    query: Object.fromEntries(new URLSearchParams(query)),
    visit: visits,
  };
}

/** @returns {Route} */
export function useRoute() {
  const [route, setRoute] = useState(arrive);
  useEffect(() => addEventListener("hashchange", () => setRoute(arrive())), []);
  return route;
}
