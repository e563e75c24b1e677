// A line of output, with its styles and the marks of a search.

import { html } from "../html.js";
import { coloursOf } from "./colours.js";

const CLASSES = /** @type {const} */ (["bold", "italic", "underline"]);

/** @param {Run[]} runs */
export function styledText(runs) {
  return runs.map(([text, style]) => {
    if (style.mark) return html`<mark>${text}</mark>`;
    if (Object.keys(style).length === 0) return text;
    return html`<span class=${CLASSES.filter((name) => style[name]).join(" ")} style=${coloursOf(style)}>${text}</span>`;
  });
}
