// Calls to the server.

import { chosenHost, token } from "./token.js";

export const source = document.documentElement.dataset.source;

/** Only jobs of this machine can be acted on, or have their servers opened. */
export const isHome = source === "home";

/** @param {string} job @param {string} [part] */
export const jobPath = (job, part) => `jobs/${encodeURIComponent(job)}${part ? `/${part}` : ""}`;

/** Leave out the arguments that have no value. @param {Arguments} given */
export function queryString(given) {
  const present = Object.entries(given).filter(([, value]) => value || value === 0);
  return String(new URLSearchParams(present.map(([name, value]) => [name, String(value)])));
}

/** @param {string} path @param {Arguments} [given] @param {AbortSignal} [signal] */
export function get(path, given = {}, signal = undefined) {
  return call(`${path}?${queryString({ host: chosenHost, ...given })}`, { signal });
}

/** @param {string} path @param {object} [given] */
export function post(path, given = {}) {
  return call(path, { method: "POST", body: JSON.stringify(given) });
}

/** @param {{code: string, message: string, hint: string}} refusal */
export const errorFrom = ({ code, message, hint }) => new Error(`${message}; ${hint}`, { cause: code });

/** An error's `cause` is prockeep's code for it, or `unreachable`. @param {string} path @param {RequestInit} options */
async function call(path, options) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("prockeep web does not answer", { cause: "unreachable" });
  });
  const answer = await response.json().catch(() => {
    throw new Error(`the server's answer cannot be read (HTTP ${response.status})`, { cause: "unreadable" });
  });
  if (!response.ok) throw errorFrom(answer.error);
  return answer;
}
