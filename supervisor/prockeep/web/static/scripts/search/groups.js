// Counts of lines by a field, or by their shape.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { Page } from "../navigation/page.js";
import { searchLink } from "../navigation/route.js";
import { clock, counted, number } from "../parts/format.js";
import { answer, missingOutput } from "../parts/problems.js";
import { useQuery } from "../server/polling.js";

/** The server splits conditions into words as a shell does. @param {string} word */
const quoted = (word) => (/[\s"'\\]/.test(word) ? `"${word.replace(/["\\]/g, "\\$&")}"` : word);

/** A value leads to its lines. @param {unknown} value @param {Route} route */
function valueLink(value, { query }) {
  if (value === null || query.group_by === "template") return String(value);
  const where = `${query.where ?? ""} ${quoted(`${query.group_by}=${value}`)}`.trim();
  return html`<a href=${searchLink({ ...query, where, group_by: null })}>${String(value)}</a>`;
}

/** @param {Groups} found @param {Route} route */
function table(found, route) {
  const rows = found.groups.map(
    ({ value, count }) => html`
      <tr>
        <td class="count">${number(count)}</td>
        <td><meter value=${count} max=${found.groups[0].count} /></td>
        <td class="wraps"><code>${valueLink(value, route)}</code></td>
      </tr>`,
  );
  return html`
    ${missingOutput(found)}
    ${rows.length > 0 && html`<${ArrowList} class="box groups" label="Counts"><table><tbody>${rows}</tbody></table><//>`}
    ${found.omitted_groups && html`<p class="soft">${counted(found.omitted_groups, "smaller group")} did not fit.</p>`}`;
}

/** @param {{route: Route, children: unknown}} props */
export function GroupsPage({ route, children }) {
  /** @type {Polled<Groups>} */
  const found = useQuery("search", route.query, {});
  const summary =
    found.value && `${counted(found.value.groups.length, "group")}, as of ${clock(found.answeredAt ?? 0)}.`;
  return html`
    <${Page} route=${route} isReady=${Boolean(found.value)}>
      ${children}
      <p class="soft" role="status">${summary}</p>
      ${answer(found, (value) => table(value, route))}
    <//>`;
}
