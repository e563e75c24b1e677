// A job's terminal, which a person can take over from the agent and hand back.

import { useEffect, useRef, useState } from "preact/hooks";
import { html } from "../html.js";
import { announce } from "../parts/action.js";
import { submitted } from "../parts/forms.js";
import { problem } from "../parts/problems.js";
import { useRedraw } from "../parts/redraw.js";
import { useSend } from "../parts/send.js";
import { get, isHome } from "../server/api.js";
import { Connection } from "./connection.js";
import { Screen } from "./screen.js";

/** @param {Job} job @param {{current: HTMLElement | null}} pane */
function useConnection(job, pane) {
  const [connection, setConnection] = useState(/** @type {Connection | null} */ (null));
  const redraw = useRedraw();

  useEffect(() => {
    const opening = Promise.all([import("@xterm/xterm"), get("widths")]).then(([{ Terminal }, widths]) => {
      if (!pane.current) return () => {};
      const screen = new Screen(Terminal, pane.current, widths);
      const opened = new Connection(job.id, screen, redraw);
      const resizes = new ResizeObserver(() => opened.fit());
      resizes.observe(pane.current, { box: "border-box" });
      setConnection(opened);
      return () => {
        resizes.disconnect();
        opened.close();
        screen.xterm.dispose();
      };
    });
    opening.catch(() => announce("terminal", "The terminal could not be loaded. Reload the page."));
    return () =>
      void opening.then(
        (close) => close(),
        () => {},
      );
  }, [job.attempt]);
  return connection;
}

/** @param {Job} job @param {import("./connection.js").ConnectionState | undefined} state */
function status(job, state) {
  if (!state?.isConnected) return "Not connected, so the screen may be out of date.";
  if (state.isTyping) return "Your keys go to the job. Ctrl-] hands back.";
  if (!isHome) return "This is the screen as the file holds it.";
  return job.state === "running" ? "You are watching. Typing is off." : "This is the screen as the job left it.";
}

/** @param {{send: (text: string, secret: boolean) => unknown}} props */
function SecretField({ send }) {
  const field = useRef(/** @type {HTMLElement | null} */ (null));

  // The job gets Tab, so the field needs a key that means nothing to a terminal.
  useEffect(() => {
    /** @param {KeyboardEvent} event */
    const onKey = (event) => event.ctrlKey && event.key === "." && field.current?.focus();
    addEventListener("keydown", onKey, true);
    return () => removeEventListener("keydown", onKey, true);
  }, []);

  const onSubmit = submitted(({ secret }, form) => {
    form.reset();
    send(secret, true);
  });
  return html`
    <form onsubmit=${onSubmit}>
      <input name="secret" type="password" autocomplete="one-time-code" placeholder="Send a secret  ( Ctrl-. )"
        aria-label="Secret" required ref=${field} />
    </form>`;
}

/** @param {{job: Job}} props */
export function TerminalTab({ job }) {
  const pane = useRef(/** @type {HTMLElement | null} */ (null));
  const connection = useConnection(job, pane);
  const { isConnected, isTyping, error } = connection?.state ?? {};
  const { send, outcome } = useSend(job);
  const canType = isHome && isConnected && job.state === "running";

  useEffect(() => {
    if (isTyping && !canType) connection?.stopTyping();
  });

  const toggle = () => (isTyping ? connection?.handBack() : connection?.takeOver());
  return html`
    ${problem(error)}
    <div class="terminal-pane ${isTyping ? "typing" : ""} ${isConnected ? "" : "old"}" ref=${pane} />
    <footer>
      <span class="position" role="status">${status(job, connection?.state)}</span>
      ${outcome}
      ${isTyping && html`<${SecretField} send=${send} />`}
      ${canType && html`<button type="button" class="primary" onclick=${toggle}>${isTyping ? "Hand back" : "Take over"}</button>`}
    </footer>`;
}
