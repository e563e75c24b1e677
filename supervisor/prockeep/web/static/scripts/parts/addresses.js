// Links to the servers that a job runs.

import { html } from "../html.js";
import { isHome } from "../server/api.js";

/** The address of another machine's server means nothing here, so it stays text. @param {string} url @param {string} text */
function address(url, text) {
  if (!isHome || !/^https?:\/\//.test(url)) return html`<span class="port">${text}</span>`;
  return html`<a class="port" href=${url} target="_blank" rel="noreferrer" title="Open ${url}">${text}</a>`;
}

/** @param {string | null | undefined} url A service's own. @param {Vitals} [vitals] */
export function addresses(url, vitals) {
  const known = url && URL.canParse(url) ? new URL(url).port : "";
  const ports = (vitals?.ports ?? []).filter((port) => String(port) !== known);
  return [url && address(url, url), ports.map((port) => address(`http://localhost:${port}/`, `:${port}`))];
}
