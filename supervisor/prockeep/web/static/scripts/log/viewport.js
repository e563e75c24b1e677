// The user's place in a log: which line is at the top, or that they follow the end.

const NEAR_PX = 2500;

export class Viewport {
  /** @type {HTMLElement | null} */
  element = null;
  /** A selection may be about to begin. */
  isPressed = false;

  #placedAt = -1;

  /** @param {Place} place */
  constructor(place) {
    this.place = place;
  }

  get isNearTop() {
    return (this.element?.scrollTop ?? 0) < NEAR_PX;
  }

  get isNearBottom() {
    return this.#toBottom < NEAR_PX;
  }

  get hasSelection() {
    const selection = getSelection();
    return Boolean(selection && !selection.isCollapsed && this.element?.contains(selection.anchorNode));
  }

  /** Whether the user has scrolled, since the page last did. */
  get isScrolled() {
    return this.element?.scrollTop !== this.#placedAt;
  }

  get #toBottom() {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = this.element ?? {};
    return scrollHeight - scrollTop - clientHeight;
  }

  /** Note a scroll by the user. Reaching the log's end turns the follow on. @param {boolean} hasEnd */
  onScroll(hasEnd) {
    if (!this.isScrolled) return;
    this.#rememberTopLine();
    this.place.isFollowing = hasEnd && this.#toBottom < 2 && !this.hasSelection && !this.isPressed;
  }

  /** Go to one end of the held lines at once. That also ends a scroll that is under way. @param {boolean} isBottom */
  scrollToEnd(isBottom) {
    this.element?.scrollTo(0, isBottom ? this.element.scrollHeight : 0);
    this.#placedAt = this.element?.scrollTop ?? -1;
  }

  pause() {
    this.#rememberTopLine();
    this.place.isFollowing = false;
  }

  /** Scroll to the place, after the lines or the layout have changed. */
  restore() {
    const { element, place } = this;
    if (!element) return;
    // The event of a scroll comes a frame later, so it is counted here. At the very end, it may be the layout's.
    const isScrolled = this.#placedAt >= 0 && this.#toBottom >= 2;
    if (isScrolled && place.isFollowing && element.scrollTop < this.#placedAt) this.pause();
    else if (isScrolled && place.offset !== undefined) place.offset -= element.scrollTop - this.#placedAt;
    const row = this.#rows().find((each) => Number(each.dataset.line) >= (place.line ?? 0));
    if (place.isFollowing || !row) element.scrollTop = element.scrollHeight;
    else if (place.offset === undefined) this.#reveal(row);
    else if (Math.abs(this.#offsetOf(row) - place.offset) >= 1) element.scrollTop += this.#offsetOf(row) - place.offset;
    this.#placedAt = element.scrollTop;
  }

  /** Bring a line that was asked for into the middle, or its match if it is long. @param {HTMLElement} row */
  #reveal(row) {
    (row.querySelector("mark") ?? row).scrollIntoView({ block: "center", inline: "nearest" });
    this.#rememberTopLine();
  }

  #rememberTopLine() {
    const row = this.#rows().find((each) => this.#offsetOf(each) + each.offsetHeight > 0);
    if (row) Object.assign(this.place, { line: Number(row.dataset.line), offset: this.#offsetOf(row) });
    this.#placedAt = this.element?.scrollTop ?? -1;
  }

  #rows() {
    return /** @type {HTMLElement[]} */ ([...(this.element?.querySelectorAll("[data-line]") ?? [])]);
  }

  /** @param {HTMLElement} row */
  #offsetOf(row) {
    return row.offsetTop - (this.element?.scrollTop ?? 0);
  }
}
