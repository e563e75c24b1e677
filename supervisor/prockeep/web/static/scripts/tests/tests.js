// The tests that have failed, each with a strip of its last runs.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { Page } from "../navigation/page.js";
import { jobLink, viewLink, visit } from "../navigation/route.js";
import { clock, counted, dotted } from "../parts/format.js";
import { submitted } from "../parts/forms.js";
import { usePagedQuery } from "../parts/paging.js";
import { answer } from "../parts/problems.js";
import { badge } from "../parts/states.js";

const AT_FIRST = 50;
const RENEWED_MS = 60_000; // each heading says how long ago its tests broke

/** @type {Record<string, string>} */
const TONES = { failing: "bad", flaky: "waiting", fixed: "good" };
/** @type {Record<string, string>} */
const OUTCOMES = { failed: "failed", passed: "passed", unconfirmed: "did not fail, but may not have run" };

/** @param {TestRun} run */
function square({ job, attempt, started_at, outcome, line }) {
  const label = dotted(job, attempt > 1 && `attempt ${attempt}`, OUTCOMES[outcome], clock(started_at));
  const href = jobLink(job, "log", line ? { line } : { attempt: attempt > 1 ? attempt : null });
  return html`<a key="${job} ${attempt}" class="run ${outcome}" href=${href} title=${label} aria-label=${label} />`;
}

/** @param {TestRecord} test */
function row(test) {
  const last = test.runs.findLast((run) => run.line);
  return html`
    <div class="test" data-row key=${test.id}>
      <a href=${jobLink(last?.job ?? test.last_failed, "log", { line: last?.line })}>
        <span class="heading"><code>${test.id}</code>${badge(TONES[test.status], test.status)}</span>
        <small>${dotted(test.message, test.place, test.doubt && `unconfirmed since: ${test.doubt}`)}</small>
      </a>
      <div class="strip">${test.runs.map(square)}</div>
    </div>`;
}

/** Tests stand under the run in which they broke, since one edit often breaks many. @param {Tests} found */
function groups({ tests }) {
  const hasSeveralFolders = new Set(tests.map((test) => test.directory)).size > 1;
  const byStory = Map.groupBy(tests, (test) => dotted(test.story, hasSeveralFolders && `in ${test.directory}`));
  const sections = [...byStory].map(
    ([story, some]) => html`
      <section key="${some[0].status} ${some[0].first_failed} ${some[0].fixed_in}">
        <h2>${story}</h2>
        <div class="box">${some.map(row)}</div>
      </section>`,
  );
  return html`<${ArrowList} class="tests" label="Tests">${sections}<//>`;
}

const onSubmit = submitted(({ text }) => visit(viewLink("tests", { text })));

/** @param {{route: Route, version: unknown}} props */
export function TestsView({ route, version }) {
  const { text } = route.query;
  const minute = Math.floor(Date.now() / RENEWED_MS);
  const [found, more] = usePagedQuery(route, "tests", { text }, AT_FIRST, `${version} ${minute}`);
  /** @param {Tests} value */
  const show = (value) => [
    value.tests.length > 0 ? groups(value) : html`<p>No ${text && "such "}test has failed.</p>`,
    value.omitted_tests > 0 && html`<p>${counted(value.omitted_tests, "more test")} ${more}</p>`,
    value.is_partial && html`<p class="soft">Older runs were not looked at.</p>`,
  ];
  return html`
    <${Page} route=${route} isReady=${Boolean(found.value)}>
      <form class="heading" onsubmit=${onSubmit} key=${route.visit}>
        <h1>Tests that have failed</h1>
        <small class="legend fills">
          <span class="run failed" /> failed <span class="run passed" /> passed <span class="run unconfirmed" /> not known
        </small>
        <input name="text" type="search" placeholder="Part of a test's id" aria-label="Part of a test's id" defaultValue=${text ?? ""} />
      </form>
      ${answer(found, show)}
    <//>`;
}
