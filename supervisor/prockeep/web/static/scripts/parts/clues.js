// What is wrong with a job, as lines that each lead into its log.

import { html } from "../html.js";
import { jobLink } from "../navigation/route.js";
import { number } from "./format.js";
import { badge } from "./states.js";

/** @type {Record<string, string>} */
const TONES = { new: "bad", flaky: "waiting", still: "done" };

/** @param {Job} job @param {Clue} clue */
function clueLink(job, { text, line, count, change, test }) {
  return html`
    <a class="clue" key="${line} ${text}" href=${jobLink(job.id, "log", { line })} title=${test ?? text}>
      ${count > 1 && html`<span class="times">${number(count)}×</span>`}
      <code>${text}</code>
      ${change && badge(TONES[change], change)}
      ${line && html`<small>line ${number(line)}</small>`}
    </a>`;
}

/** @param {Job} job @param {Explanation | undefined} found */
export function clues(job, found) {
  const more = html`<a class="clue more" href=${jobLink(job.id, "why")}>${number(found?.omitted ?? 0)} more</a>`;
  return found && [found.clues.map((clue) => clueLink(job, clue)), found.omitted > 0 && more];
}
