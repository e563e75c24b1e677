// A row of named values.

import { html } from "../html.js";

/** Those without a value are left out. @param {Record<string, unknown>} values */
export function facts(values) {
  const shown = Object.entries(values).filter(([, value]) => value);
  return html`<dl>${shown.map(([name, value]) => html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}
