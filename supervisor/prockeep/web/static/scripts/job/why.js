// How and why a job ended.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { Page } from "../navigation/page.js";
import { jobLink } from "../navigation/route.js";
import { clues } from "../parts/clues.js";
import { counted, dotted } from "../parts/format.js";
import { answer, missingOutput } from "../parts/problems.js";
import { attemptsTable } from "./attempts.js";
import { digest } from "./digest.js";
import { facts } from "./facts.js";
import { useJobQuery } from "./query.js";

/** A repeated error leads to its last time, which is the one that the job did not get past. @param {Job} job @param {ErrorLine} error */
function errorLink(job, error) {
  return html`
    <a class="hit" href=${jobLink(job.id, "log", { line: error.last_line })}>
      <span class="number">${error.last_line}</span>
      <span class="text">${error.text}${error.count > 1 && html`<i>  (the last of ${error.count} like it)</i>`}</span>
    </a>`;
}

/** @param {Job} job @param {Why} why */
function explanation(job, why) {
  /** @param {string} label @param {string} kind @param {Explanation | null} found */
  const box = (label, kind, found) =>
    found &&
    found.clues.length > 0 &&
    html`<h2>${label}</h2><${ArrowList} class="box ${kind}" label=${label}>${clues(job, { ...found, omitted: 0 })}<//>
      ${found.omitted > 0 && html`<p class="soft">${counted(found.omitted, "more", "more")} did not fit.</p>`}`;
  const story = dotted(why.explanation.counts, ...why.explanation.verdict);
  const errors = html`
    <h2>All errors</h2>
    <${ArrowList} class="box errors" label="All errors">${why.errors.map((error) => errorLink(job, error))}<//>
    ${why.omitted_errors > 0 && html`<p class="soft">${counted(why.omitted_errors, "more error")} did not fit.</p>`}`;
  return html`
    <p class="cause">${why.cause}</p>
    ${story && html`<p class="story">${story}</p>`}
    ${facts({ Memory: why.peak, "Pipeline's statuses": why.pipeline?.join(" | ") })}
    ${missingOutput(why)}
    ${box("Open errors", "open-errors", why.open_errors)}
    ${box("Causes", "main-error", why.explanation)}
    ${job.attempts.length > 1 && attemptsTable(job)}
    ${why.digest && html`<h2>Digest${job.attempt > 1 && ` of attempt ${job.attempt}`}</h2>${digest(job, why.digest)}`}
    ${why.errors.length > (why.main_error ? 1 : 0) && errors}`;
}

/** @param {{job: Job, route: Route}} props */
export function WhyTab({ job, route }) {
  /** @type {Polled<Why>} */
  const why = useJobQuery(job, "why");
  return html`<${Page} route=${route} isReady=${Boolean(why.value)}>${answer(why, (value) => explanation(job, value))}<//>`;
}
