// Answering a job that reads its input from a pipe, and so has no terminal to take over.

import { useRef, useState } from "preact/hooks";
import { html } from "../html.js";
import { submitted } from "../parts/forms.js";
import { useSend } from "../parts/send.js";

/** Once it has shown, it stays, so that no typed text is lost. @param {{job: Job, isWaiting: boolean}} props */
export function Answer({ job, isWaiting }) {
  const { send, outcome } = useSend(job);
  const [isSecret, setSecret] = useState(false);
  const hasWaited = useRef(false);
  hasWaited.current ||= isWaiting;

  const onSubmit = submitted(async ({ text }, form) => {
    const field = /** @type {HTMLInputElement} */ (form.elements.namedItem("text"));
    if (isSecret && !text) return; // a second Enter
    field.value = "";
    if (!(await send(text, isSecret))) field.value = text + field.value;
  });
  if (!hasWaited.current) return null;
  return html`
    <footer class="answer">
      <form onsubmit=${onSubmit}>
        <input name="text" type=${isSecret ? "password" : "text"} autocomplete="off" aria-label="Input"
          placeholder="Type a line for the job, and press Enter" disabled=${job.state !== "running"} />
        <label><input type="checkbox" checked=${isSecret} onchange=${() => setSecret(!isSecret)} /> Secret</label>
      </form>
      ${outcome}
    </footer>`;
}
