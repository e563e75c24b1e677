// A list of links and buttons that takes one press of Tab, however long it is. The arrow keys move inside it.

import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../html.js";

const ITEMS = ":is(a[href], button:enabled):not(dialog *)"; // a button's dialog keeps its own order

/** @param {Element} list */
const itemsOf = (list) => /** @type {HTMLElement[]} */ ([...list.querySelectorAll(ITEMS)]);

/** @param {Element} list */
const indexOfFocus = (list) => itemsOf(list).indexOf(/** @type {HTMLElement} */ (document.activeElement));

/** Up and Down move by elements with `data-row`, where there are any. @param {Element} item */
const rowOf = (item) => item.closest("[data-row]") ?? item;

/** Move the focus by one of the arrow keys, Home or End. Return whether it was one. @param {Element} list @param {string} key */
export function moveFocus(list, key) {
  const items = itemsOf(list);
  const at = indexOfFocus(list);
  const from = at >= 0 ? at : items.findIndex((item) => item.ariaCurrent);
  /** @param {HTMLElement} item */
  const isInOtherRow = (item) => from < 0 || rowOf(item) !== rowOf(items[from]);
  const above = items.slice(0, Math.max(from, 0)).findLast(isInOtherRow);
  /** @type {Record<string, HTMLElement | undefined>} */
  const targets = {
    ArrowDown: items.slice(from + 1).find(isInOtherRow),
    ArrowUp: above && items.find((item) => rowOf(item) === rowOf(above)),
    ArrowRight: items[from + 1],
    ArrowLeft: items[from - 1],
    Home: items[0],
    End: items.at(-1),
  };
  targets[key]?.focus();
  return key in targets;
}

/** @param {{children: unknown, class?: string, label: string}} props */
export function ArrowList({ children, label, ...attributes }) {
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const current = useRef(/** @type {HTMLElement | undefined} */ (undefined));
  // Read before the items change: one that moves or goes loses the focus.
  const focusedAt = list.current ? indexOfFocus(list.current) : -1;

  function chooseTabStop() {
    const items = list.current ? itemsOf(list.current) : [];
    const known = [document.activeElement, current.current, items.find((item) => item.ariaCurrent)];
    const successor = items[Math.min(Math.max(focusedAt, 0), items.length - 1)];
    current.current = known.map((each) => items.find((item) => item === each)).find(Boolean) ?? successor;
    for (const item of items) item.tabIndex = item === current.current ? 0 : -1;
  }

  useLayoutEffect(() => {
    chooseTabStop();
    if (focusedAt >= 0 && document.activeElement === document.body) current.current?.focus();
  });

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const isPlain = !(event.altKey || event.ctrlKey || event.metaKey);
    if (isPlain && list.current && indexOfFocus(list.current) >= 0 && moveFocus(list.current, event.key))
      event.preventDefault();
  }

  return html`
    <div role="group" aria-label=${label} ref=${list} onkeydown=${onKey} onfocusin=${chooseTabStop} ...${attributes}>
      ${children}
    </div>`;
}
