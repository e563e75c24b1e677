// Templates. A string in one only ever becomes text, so a job's output cannot become markup, or reorder what is shown.

import htm from "htm";
import { h } from "preact";

/** These would reverse the text after them. */
export const DIRECTION_CONTROLS = /([\u202a-\u202e\u2066-\u2069])/g;

/** @param {string} character */
const codeOf = (character) => `U+${character.charCodeAt(0).toString(16).toUpperCase()}`;

/** Name each such control. It stays in the text, unseen, so that a copy is exact. @param {unknown} child @returns {any} */
function harmless(child) {
  if (Array.isArray(child)) return child.map(harmless);
  if (typeof child !== "string" || child.search(DIRECTION_CONTROLS) < 0) return child;
  /** @param {string} control */
  const named = (control) => h("span", { class: "control", "data-code": codeOf(control) }, control);
  return child.split(DIRECTION_CONTROLS).map((part, index) => (index % 2 ? named(part) : part));
}

export const html = htm.bind((type, props, ...children) => {
  const title = typeof props?.title === "string" && { title: props.title.replace(DIRECTION_CONTROLS, codeOf) };
  return h(type, { ...props, ...title }, ...children.map(harmless));
});
