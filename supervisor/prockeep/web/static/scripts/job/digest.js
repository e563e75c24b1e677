// A digest, whose causes and markers of omitted lines lead into the log.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { jobLink } from "../navigation/route.js";

// A line of the job's own that looks like one of these has a backslash before it.
const OMISSION = /^\[lines? (\d+)(?:-(\d+))? omitted\]$/;
const CAUSE = /^(\d+x .* {2})(\[line (\d+)(?:; [a-z, ]+)?\])$/;

/** @param {Job} job @param {string} line @param {string} label */
function link(job, line, label) {
  return html`<a class="omitted" href=${jobLink(job.id, "log", { line })}>${label}</a>${"\n"}`;
}

/** @param {Job} job @param {string} text */
export function digest(job, text) {
  const lines = text
    .replace(/\n$/, "")
    .split("\n")
    .map((line, index) => {
      const [, cause, label, at] = line.match(CAUSE) ?? [];
      if (cause) return html`<b>${cause}</b>${link(job, at, label)}`;
      const [, first, last = first] = line.match(OMISSION) ?? [];
      // What comes before the first shown line is best read from its end.
      return first ? link(job, index ? first : last, line) : `${line}\n`;
    });
  return html`<${ArrowList} class="box" label="Digest"><pre class="digest">${lines}</pre><//>`;
}
