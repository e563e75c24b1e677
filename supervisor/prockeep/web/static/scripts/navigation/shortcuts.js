// The keys that work anywhere outside a field.

import { moveFocus } from "./arrow_list.js";
import { visit } from "./route.js";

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

let isMuted = false;

/**
 * If a terminal closes while someone types a password into it, the rest must not become a search.
 * So the keys stay muted until a click, Tab or Escape outside the terminal.
 * @param {boolean} mutes
 */
export function muteShortcuts(mutes) {
  isMuted = mutes;
}

function unmuteUnlessTyping() {
  isMuted &&= document.querySelector(".typing") !== null;
}

export function listenForShortcuts() {
  addEventListener("pointerdown", unmuteUnlessTyping);
  addEventListener("hashchange", () => muteShortcuts(false));
  addEventListener("keydown", (event) => {
    if (isMuted) {
      if (event.key === "Tab" || event.key === "Escape") unmuteUnlessTyping();
      return;
    }
    const isInField = /** @type {Element} */ (event.target).closest("input:not([type=checkbox]), select, dialog");
    if (isInField || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(SHORTCUTS, event.key)) return;
    event.preventDefault();
    SHORTCUTS[event.key]();
  });
}
