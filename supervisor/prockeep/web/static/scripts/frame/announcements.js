// The messages of actions, which stay until they are dismissed.

import { useEffect, useState } from "preact/hooks";
import { html } from "../html.js";

export function Announcements() {
  const [texts, setTexts] = useState(/** @type {string[]} */ ([]));

  useEffect(() => {
    addEventListener("announcement", (event) => {
      setTexts((earlier) => [...new Set([...earlier, /** @type {CustomEvent} */ (event).detail])]);
    });
  }, []);

  return texts.map(
    (text) => html`
      <div class="banner announcement" role="alert" key=${text}>
        <p>${text}</p>
        <button type="button" onclick=${() => setTexts(texts.filter((each) => each !== text))}>Dismiss</button>
      </div>`,
  );
}
