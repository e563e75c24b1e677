// The hosts of the fleet. A link limits the whole page to one.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { duration, number } from "../parts/format.js";
import { queryString } from "../server/api.js";
import { chosenHost, token } from "../server/token.js";

/** @param {{hosts: Host[], more: boolean}} fleet @param {string} now */
export function hosts(fleet, now) {
  const rows = fleet.hosts.map(
    (host) => html`
      <tr key=${host.name} class=${host.name === chosenHost ? "chosen" : undefined}>
        <th><a href="?${queryString({ token, host: host.name })}">${host.name}</a></th>
        <td>${number(host.live)}</td>
        <td class=${host.failed > 0 ? "problem" : undefined}>${number(host.failed)}</td>
        <td>${number(host.jobs)}</td>
        <td>${duration(Math.max(0, Date.parse(now) - Date.parse(host.reported_at)) / 1000)} ago</td>
      </tr>`,
  );
  return html`
    <section class="hosts">
      <div class="heading">
        <h1>Hosts</h1>
        ${chosenHost && html`<small>Only ${chosenHost} is shown. <a href="?${queryString({ token })}">Show all hosts</a></small>`}
      </div>
      <${ArrowList} class="box" label="Hosts">
        <table>
          <thead><tr><th>Host</th><th>Live</th><th>Failed</th><th>All jobs</th><th>Last report</th></tr></thead>
          <tbody>${rows}</tbody>
        </table>
      <//>
      ${fleet.more && html`<p class="soft">Hosts that reported longer ago are left out.</p>`}
    </section>`;
}
