// What a job printed that another run did not, and which files differ.

import { html } from "../html.js";
import { Page } from "../navigation/page.js";
import { jobLink, visit } from "../navigation/route.js";
import { counted } from "../parts/format.js";
import { submitted } from "../parts/forms.js";
import { answer, missingOutput } from "../parts/problems.js";
import { digest } from "./digest.js";
import { useJobQuery } from "./query.js";

/** @param {Baseline} other */
function changes({ commit, commit_now, changed_files, changed_count, changes_are_partial }) {
  const [then, now] = [commit, commit_now].map((each) => each?.slice(0, 8));
  const [files, count] = [changed_files ?? [], changed_count ?? 0];
  const known = `${changes_are_partial ? "At least " : ""}${counted(count, "file")} changed`;
  const heading = changes_are_partial && !count ? "Which files changed is unknown" : known;
  return html`
    ${then && now && html`<p>${then === now ? `Both ran at commit ${now}.` : `That ran at commit ${then}, and this at ${now}.`}</p>`}
    ${changed_files && html`<h2>${heading}</h2>`}
    ${files.length > 0 && html`<pre class="box files">${files.join("\n")}${count > files.length && "\n…"}</pre>`}`;
}

/** @param {Job} job @param {Diff} diff */
function comparison(job, diff) {
  if (!diff.other) return html`<p class="cause">There is no earlier run of this name or command.</p>`;
  const { job: id, attempt } = diff.other;
  const link = html`<a href=${jobLink(id, "log", { attempt: id === job.id ? attempt : null })}>${id === job.id ? `attempt ${attempt}` : id}</a>`;
  return html`
    <p class="cause">Compared with ${link}</p>
    ${changes(diff.other)}
    ${missingOutput(diff)}
    <h2>${counted(diff.new_lines ?? 0, "new line")}, apart from times, ids and minor numbers</h2>
    ${diff.new_lines ? digest(job, diff.output) : null}`;
}

/** @param {{job: Job, route: Route}} props */
export function DiffTab({ job, route }) {
  /** @type {Polled<Diff>} */
  const diff = useJobQuery(job, "diff", { other: route.query.other });

  const onSubmit = submitted(({ other }) => visit(jobLink(job.id, "diff", { other: other.trim() })));
  return html`
    <${Page} route=${route} isReady=${Boolean(diff.value)}>
      ${answer(diff, (value) => comparison(job, value))}
      <form class="fields" onsubmit=${onSubmit}>
        <input name="other" placeholder="Another job, such as j7" aria-label="Job to compare with" />
        <button>Compare</button>
      </form>
    <//>`;
}
