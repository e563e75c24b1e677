// A password goes through `send`, which refuses while it would be echoed, and masks it in later output.

import { useEffect, useRef, useState } from "preact/hooks";
import { html } from "../html.js";
import { submitted } from "../parts/forms.js";
import { jobPath, post } from "../server/api.js";

/** @param {{job: Job}} props */
export function SecretField({ job }) {
  const field = useRef(/** @type {HTMLElement | null} */ (null));
  const [outcome, setOutcome] = useState({ text: "", isRefusal: false });

  // The job gets Tab, so the field needs a key that means nothing to a terminal.
  useEffect(() => {
    /** @param {KeyboardEvent} event */
    const onKey = (event) => event.ctrlKey && event.key === "." && field.current?.focus();
    addEventListener("keydown", onKey, true);
    return () => removeEventListener("keydown", onKey, true);
  }, []);

  const onSubmit = submitted(({ secret }, form) => {
    form.reset();
    setOutcome({ text: "Sending the secret…", isRefusal: false });
    post(jobPath(job.id, "secret"), { text: secret }).then(
      () => setOutcome({ text: "The secret was sent.", isRefusal: false }),
      (error) => setOutcome({ text: error.message, isRefusal: true }),
    );
  });

  return html`
    <span class="secret-outcome ${outcome.isRefusal ? "problem" : "soft"}" aria-live="polite">${outcome.text}</span>
    <form onsubmit=${onSubmit}>
      <input name="secret" type="password" autocomplete="one-time-code" placeholder="Send a secret  ( Ctrl-. )"
        aria-label="Secret" required ref=${field} />
    </form>`;
}
