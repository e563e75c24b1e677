// A view that scrolls, and that comes back with its scroll position and its focus.

import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../html.js";
import { placeOf } from "./place.js";

/** Take the focus if the element that had it has gone with the last view. @param {HTMLElement} element */
export function catchFocus(element) {
  if (document.activeElement === document.body) element.focus({ preventScroll: true });
}

/** Several links may lead to one view, as a failure and its bar do. @param {Element} page @param {string} [href] */
const linksTo = (page, href) => [...page.querySelectorAll("a")].filter((each) => each.getAttribute("href") === href);

/**
 * @param {object} props
 * @param {Route} props.route
 * @param {boolean} [props.isReady]
 * @param {boolean} [props.willGrow] More is on its way, so the place has to be found again once it is there.
 * @param {unknown} props.children
 */
export function Page({ route, isReady = true, willGrow = false, children }) {
  const placedAt = useRef(-1);
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const place = placeOf(route.hash);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || !isReady) return;
    element.scrollTop = place.scrollTop ?? 0;
    placedAt.current = element.scrollTop;
    catchFocus(linksTo(element, place.focus)[place.focusIndex ?? 0] ?? element);
  }, [isReady, willGrow, route]);

  function rememberScroll() {
    if (!isReady || scroller.current?.scrollTop === placedAt.current) return;
    place.scrollTop = scroller.current?.scrollTop;
    placedAt.current = -1;
  }

  /** @param {FocusEvent} event */
  function rememberFocus(event) {
    const link = /** @type {HTMLAnchorElement} */ (event.target);
    place.focus = link.getAttribute("href") ?? undefined;
    place.focusIndex = linksTo(/** @type {Element} */ (event.currentTarget), place.focus).indexOf(link);
  }

  return html`
    <div class="page" tabindex="-1" ref=${scroller} onscroll=${rememberScroll} onfocusin=${rememberFocus}>
      ${children}
    </div>`;
}
