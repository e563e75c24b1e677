// Counts of lines by a field, or by their shape.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { Page } from "../navigation/page.js";
import { searchLink } from "../navigation/route.js";
import { clock, counted, number } from "../parts/format.js";
import { answer, missingOutput } from "../parts/problems.js";
import { useQuery } from "../server/polling.js";

/** A value leads to its lines. @param {Group} group @param {Route} route */
function valueLink({ text, where }, { query }) {
  const label = text || html`<i>(empty)</i>`;
  if (!where) return label;
  return html`<a href=${searchLink({ ...query, where: `${query.where ?? ""} ${where}`.trim(), group_by: null })}>${label}</a>`;
}

/** @param {Groups} found @param {Route} route */
function table(found, route) {
  const rows = found.groups.map(
    (group) => html`
      <tr>
        <td class="count">${number(group.count)}</td>
        <td><meter value=${group.count} max=${found.groups[0].count} /></td>
        <td class="wraps"><code>${valueLink(group, route)}</code></td>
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
