// Saying so whenever the page does not show the present.

import { html } from "../html.js";
import { announce } from "../parts/action.js";
import { clock, dateAndTime } from "../parts/format.js";
import { submitted } from "../parts/forms.js";
import { isLostServer } from "../parts/problems.js";
import { isHome, source } from "../server/api.js";
import { moveTo } from "../server/token.js";

// From the time at which each was to be asked for again.
const PULSE_PATIENCE_MS = 3000;
const OVERVIEW_PATIENCE_MS = 10000;

/** @typedef {{since?: number, error?: Error, isStale?: boolean}} Age */

/** Say why the page's data is old, or return null if it is current. @param {Polled<Pulse>} pulse @param {Polled<Overview>} overview @param {number} now @returns {Age | null} */
export function ageOf(pulse, overview, now) {
  const error = pulse.error ?? overview.error;
  const isLate =
    now - (pulse.dueAt ?? performance.timeOrigin) > PULSE_PATIENCE_MS ||
    now - (overview.dueAt ?? performance.timeOrigin) > OVERVIEW_PATIENCE_MS;
  if (error || (isLate && source !== "file")) return { since: overview.answeredAt, error };
  return pulse.value?.stale || overview.value?.stale ? { isStale: true } : null;
}

/** @param {Age} age */
function explanation({ error, isStale }) {
  if (isStale)
    return html`No supervisor runs, so a job shown as live may have ended. Run <code>prockeep daemon start</code>.`;
  if (!error) return "The page is waiting for an answer, and goes on by itself once it has one.";
  if (error.cause === "unauthorized") return html`<code>prockeep web</code> has been started again, with a new token.`;
  if (error.cause === "unreachable")
    return html`<code>prockeep web</code> is not running at this address.${isHome && " Your jobs run on."}`;
  return error.message;
}

const onNewAddress = submitted(({ address }) => {
  if (/^\s*http:\/\/(127\.0\.0\.1|localhost):\d+\/\?token=/.test(address)) moveTo(address);
  else announce("address", "That is not an address that prockeep web has printed. It begins with http://127.0.0.1.");
});

const newAddressForm = () => html`
  <form onsubmit=${onNewAddress}>
    <input name="address" placeholder="Paste its new address" aria-label="New address" autocomplete="off" required />
    <button>Reconnect</button>
  </form>`;

/** @param {Overview | undefined} overview */
function origin(overview) {
  if (!overview || source === "home") return null;
  if (source === "fleet") return "This is what each host has last reported. It cannot be changed from here.";
  const when =
    overview.exported_at && `exported ${dateAndTime(overview.exported_at)}. It shows the jobs as they stood then`;
  return html`This is the file <b>${overview.name}</b>, ${when || "which is no export. A job shown as live may have ended"}.`;
}

/** @param {Age | null} age @param {Overview | undefined} overview */
export function banner(age, overview) {
  const since = source !== "file" && age?.since && html`<b>This is how things stood at ${clock(age.since)}.</b> `;
  return [
    origin(overview) && html`<div class="banner origin"><p>${origin(overview)}</p></div>`,
    age &&
      html`
        <div class="banner outdated" role="alert">
          <p>${since} ${explanation(age)}</p>
          ${isLostServer(age.error) && newAddressForm()}
        </div>`,
  ];
}
