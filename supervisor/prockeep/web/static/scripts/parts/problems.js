// Saying what a view could not get.

import { html } from "../html.js";
import { size } from "./format.js";

/** The banner explains these, for the whole page. @param {Error | undefined} error */
export const isLostServer = (error) => error?.cause === "unreachable" || error?.cause === "unauthorized";

/** @param {Error | undefined} error */
export function problem(error) {
  return error && !isLostServer(error) && html`<p class="problem" role="alert">${error.message}</p>`;
}

/** Show an answer, and grey it out if it could not be renewed. @template T @param {Polled<T>} polled @param {(value: T) => unknown} show */
export function answer({ value, error }, show) {
  const content = value === undefined ? !error && html`<p class="soft">Loading…</p>` : show(value);
  return html`${problem(error)}<div class=${error && "old"}>${content}</div>`;
}

/** Name the output that an answer could not cover. @param {{dropped_bytes?: number, caveat?: string}} result */
export function missingOutput({ dropped_bytes, caveat }) {
  const text = caveat ?? (dropped_bytes && `${size(dropped_bytes)} of output is no longer stored`);
  return text ? html`<p class="warning">${text}.</p>` : null;
}
