// The views' addresses, which stand after the #.

import { useEffect, useState } from "preact/hooks";
import { queryString } from "../server/api.js";
import { forgetPlace } from "./place.js";

/** @param {Arguments} query */
const suffix = (query) => queryString(query).replace(/^./, "?$&");

/** @param {string} job @param {string} [tab] @param {Arguments} [query] */
export const jobLink = (job, tab = "log", query = {}) => `#/job/${encodeURIComponent(job)}/${tab}${suffix(query)}`;

/** A failed job opens on the reason. @param {Job} job */
export const defaultLink = (job) => jobLink(job.id, job.failed ? "why" : "log");

/** @param {Arguments} query */
export const searchLink = (query) => `#/search${suffix(query)}`;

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
