// A button that changes something. It may ask first, and it says why if it has failed.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../html.js";
import { isHome, post } from "../server/api.js";
import { refreshAll } from "../server/poller.js";
import { clock } from "./format.js";

/**
 * Tell the user of something, whichever view is open by then. It replaces the last word on its topic.
 * @param {string} topic @param {string | null} text With null, that word is only withdrawn.
 */
export function announce(topic, text, tone = "bad") {
  dispatchEvent(new CustomEvent("announcement", { detail: { topic, text, tone } }));
}

/**
 * The button is never really disabled, since that would drop the keyboard's focus.
 * @param {object} props
 * @param {string} props.label
 * @param {string} props.subject What it acts on.
 * @param {string} props.path
 * @param {object} [props.given]
 * @param {string | false} [props.warning] What the user must know first.
 * @param {boolean} [props.isPointless]
 * @param {boolean} [props.isSettled] What it is for has come about, perhaps through someone else.
 * @param {(result: any) => void} [props.onDone]
 */
export function Action({ label, subject, path, given, warning, isPointless, isSettled, onDone }) {
  const topic = `${path} ${JSON.stringify(given)}`;
  const [isBusy, setBusy] = useState(false);
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const [isAsking, setAsking] = useState(false);

  async function act() {
    dialog.current?.close();
    setBusy(true);
    announce(topic, null);
    await post(path, given).then(onDone, (error) =>
      announce(topic, `${label} ${subject} failed at ${clock(Date.now())}: ${error.message}`),
    );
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

  useEffect(() => {
    if (!isSettled) return;
    dialog.current?.close();
    announce(topic, null);
  }, [isSettled]);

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
