// The keys that work anywhere outside a field.

import { moveFocus } from "../navigation/arrow_list.js";
import { visit } from "../navigation/route.js";

/** @param {string} selector */
const find = (selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));

/** @type {Record<string, () => unknown>} */
const SHORTCUTS = {
  "/": () => find("#pattern").select(),
  f: () => find("#filter").select(),
  j: () => moveFocus(find(".jobs"), "ArrowDown"),
  k: () => moveFocus(find(".jobs"), "ArrowUp"),
  Escape: () => visit("#/"),
};

export function listenForShortcuts() {
  addEventListener("keydown", (event) => {
    const isTyping = /** @type {Element} */ (event.target).closest(
      "input:not([type=checkbox]), select, dialog, .typing",
    );
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(SHORTCUTS, event.key)) return;
    event.preventDefault();
    SHORTCUTS[event.key]();
  });
}
