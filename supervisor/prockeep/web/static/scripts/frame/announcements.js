// The messages of actions. Each stays until it is dismissed, or no longer holds.

import { useEffect, useState } from "preact/hooks";
import { html } from "../html.js";
import { announce } from "../parts/action.js";

export function Announcements() {
  const [shown, setShown] = useState(/** @type {Announcement[]} */ ([]));

  useEffect(() => {
    addEventListener("announcement", (event) => {
      const latest = /** @type {CustomEvent<Announcement>} */ (event).detail;
      setShown((earlier) => {
        const others = earlier.filter((each) => each.topic !== latest.topic);
        return latest.text ? [...others, latest] : others.length < earlier.length ? others : earlier;
      });
    });
  }, []);

  const banners = shown.map(
    ({ topic, text, tone }) => html`
      <div class="banner announcement ${tone}" role=${tone === "bad" ? "alert" : "status"} key=${topic}>
        <p>${text}</p>
        <button type="button" onclick=${() => announce(topic, null)}>Dismiss</button>
      </div>`,
  );
  return html`<div class="announcements">${banners}</div>`;
}
