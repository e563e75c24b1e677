// A button that changes something. It may ask first, and it says why if it has failed.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../html.js";
import { isHome, post } from "../server/api.js";
import { refreshAll } from "../server/poller.js";

/** Tell the user of something until they dismiss it, whichever view is open by then. @param {string} text */
export const announce = (text) => dispatchEvent(new CustomEvent("announcement", { detail: text }));

/**
 * The button is never really disabled, since that would drop the keyboard's focus.
 * @param {object} props
 * @param {string} props.label
 * @param {string} props.subject What it acts on.
 * @param {string} props.path
 * @param {object} [props.given]
 * @param {string | false} [props.warning] What the user must know first.
 * @param {boolean} [props.isPointless]
 * @param {(result: any) => void} [props.onDone]
 */
export function Action({ label, subject, path, given, warning, isPointless, onDone }) {
  const [isBusy, setBusy] = useState(false);
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const [isAsking, setAsking] = useState(false);

  async function act() {
    dialog.current?.close();
    setBusy(true);
    await post(path, given).then(onDone, (error) => announce(`${label} ${subject} failed: ${error.message}`));
    setBusy(false);
    refreshAll();
  }

  function onClick() {
    if (isBusy || isPointless) return;
    if (warning) setAsking(true);
    else act();
  }

  useLayoutEffect(() => {
    if (isAsking) dialog.current?.showModal();
  }, [isAsking]);

  if (!isHome) return null;
  return html`
    <button type="button" aria-label="${label} ${subject}" aria-disabled=${isBusy || isPointless} aria-busy=${isBusy}
      onclick=${onClick}>${label}</button>
    ${
      isAsking &&
      html`
        <dialog ref=${dialog} onclose=${() => setAsking(false)}>
          <h1>${label} ${subject}?</h1>
          <p>${warning}</p>
          <div class="buttons">
            <button type="button" onclick=${() => dialog.current?.close()}>Cancel</button>
            <button type="button" class="primary" onclick=${act}>${label}</button>
          </div>
        </dialog>`
    }`;
}
