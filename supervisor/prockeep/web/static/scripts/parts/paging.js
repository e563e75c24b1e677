// A list that the user can lengthen, and that keeps its length when they come back to it.

import { html } from "../html.js";
import { placeOf } from "../navigation/place.js";
import { get } from "../server/api.js";
import { usePolled } from "../server/polling.js";
import { useRedraw } from "./redraw.js";

/**
 * Ask for a list anew after each change of `version`. What is shown stays while more of it loads.
 * @param {Route} route @param {string} path @param {Arguments} given @param {number} step @param {unknown} version
 * @returns {[Polled<any>, unknown]} The list, and a button for more.
 */
export function usePagedQuery(route, path, given, step, version) {
  const [place, redraw] = [placeOf(route.hash), useRedraw()];
  place.limit ??= step;
  const pace = { version: `${version} ${place.limit}` };
  const found = usePolled(String(route.visit), (signal) => get(path, { ...given, limit: place.limit }, signal), pace);
  function lengthen() {
    place.limit = 2 * (place.limit ?? step);
    redraw();
  }
  return [found, html`<button type="button" onclick=${lengthen}>More</button>`];
}
