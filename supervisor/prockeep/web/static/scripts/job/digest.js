// A digest, whose markers of omitted lines lead into the log.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { jobLink } from "../navigation/route.js";

const OMISSION = /^\[lines? (\d+)(?:-(\d+))? omitted\]$/;

/** @param {Job} job @param {string} text */
export function digest(job, text) {
  const lines = text
    .replace(/\n$/, "")
    .split("\n")
    .map((line, index) => {
      const [, first, last = first] = line.match(OMISSION) ?? [];
      if (!first) return `${line}\n`;
      // What comes before the first shown line is best read from its end.
      return html`<a class="omitted" href=${jobLink(job.id, "log", { line: index ? first : last })}>${line}</a>${"\n"}`;
    });
  return html`<${ArrowList} class="box" label="Digest"><pre class="digest">${lines}</pre><//>`;
}
