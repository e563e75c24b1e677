// Searching all output, by text and by the fields of structured lines.

import { html } from "../html.js";
import { Page } from "../navigation/page.js";
import { searchLink, visit } from "../navigation/route.js";
import { submitted } from "../parts/forms.js";
import { GroupsPage } from "./groups.js";
import { HitsPage } from "./hits.js";

const onSubmit = submitted((fields) => visit(searchLink(fields)));

/** @param {Route} route */
function form({ query, visit }) {
  /** @param {string} name @param {string} label @param {string} example */
  const field = (name, label, example) => html`
    <label class=${name}>${label}<input id=${name} name=${name} placeholder=${example} defaultValue=${query[name] ?? ""} /></label>`;
  /** @param {string} name @param {string} value @param {string} label */
  const tick = (name, value, label) => html`
    <label class="tick"><input type="checkbox" name=${name} value=${value} defaultChecked=${query[name] === value} /> ${label}</label>`;
  return html`
    <form class="fields" role="search" key=${visit} onsubmit=${onSubmit}>
      ${field("pattern", "Text", "timed out")}
      ${field("where", "Fields of JSON or logfmt lines", "status>=500 path~/api")}
      ${field("group_by", "Count by", "path, or template")}
      ${field("job", "Only in job", "j7")}
      ${tick("mode", "regex", "Regex")}
      ${tick("ignore_case", "true", "Any case")}
      <button class="primary">Search</button>
    </form>`;
}

/** @param {{route: Route}} props */
export function SearchView({ route }) {
  const { pattern, where, group_by } = route.query;
  const Results = group_by ? GroupsPage : pattern || where ? HitsPage : Page;
  return html`<${Results} key=${route.visit} route=${route}>${form(route)}<//>`;
}
