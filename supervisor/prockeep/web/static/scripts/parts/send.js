// Sending a line to a job. A secret is refused while it would be echoed, and is masked in later output.

import { useState } from "preact/hooks";
import { html } from "../html.js";
import { jobPath, post } from "../server/api.js";

/** Return a function that sends, and the words on how that went. They outlast the field, which goes with the job. @param {Job} job */
export function useSend(job) {
  const [outcome, setOutcome] = useState({ text: "", isRefusal: false });

  /** Return whether it was sent. @param {string} text @param {boolean} secret */
  async function send(text, secret) {
    const what = secret ? "secret" : "line";
    setOutcome({ text: `Sending the ${what}…`, isRefusal: false });
    try {
      await post(jobPath(job.id, "send"), { text, secret });
    } catch (error) {
      setOutcome({ text: /** @type {Error} */ (error).message, isRefusal: true });
      return false;
    }
    setOutcome({ text: `The ${what} was sent.`, isRefusal: false });
    return true;
  }
  return {
    send,
    outcome: html`<span class="send-outcome ${outcome.isRefusal ? "problem" : "soft"}" aria-live="polite">${outcome.text}</span>`,
  };
}
