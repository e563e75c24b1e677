// A view that scrolls, and that comes back with its scroll position and its focus.

import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../html.js";
import { placeOf } from "./place.js";

/** Take the focus if the element that had it has gone with the last view. @param {HTMLElement} element */
export function catchFocus(element) {
  if (document.activeElement === document.body) element.focus({ preventScroll: true });
}

/** @param {{route: Route, isReady?: boolean, children: unknown}} props */
export function Page({ route, isReady = true, children }) {
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const place = placeOf(route.hash);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || !isReady) return;
    element.scrollTop = place.scrollTop ?? 0;
    const link = [...element.querySelectorAll("a")].find((each) => each.getAttribute("href") === place.focus);
    catchFocus(link ?? element);
  }, [isReady, route]);

  function rememberScroll() {
    if (isReady) place.scrollTop = scroller.current?.scrollTop;
  }

  /** @param {FocusEvent} event */
  function rememberFocus(event) {
    place.focus = /** @type {Element} */ (event.target).getAttribute("href") ?? undefined;
  }

  return html`
    <div class="page" tabindex="-1" ref=${scroller} onscroll=${rememberScroll} onfocusin=${rememberFocus}>
      ${children}
    </div>`;
}
