// Keeping the lines that the page holds in step with the user's place.

import { placeOf } from "../navigation/place.js";
import { LogSelection } from "./copying.js";
import { Viewport } from "./viewport.js";
import { LogWindow } from "./window.js";

export class Pager {
  isOpen = false;
  /** How many lines the job is known to have. */
  total = 0;
  #jumps = 0;

  /** @param {string} job @param {Route} route */
  constructor(job, route) {
    const { line, pattern, mode, ignore_case } = route.query;
    this.log = new LogWindow(job, { pattern, mode, ignore_case });
    this.selection = new LogSelection(this.log);
    this.viewport = new Viewport(placeOf(route.hash));
    if (this.viewport.place.isFollowing === undefined) this.jumpTo(Number(line) || Infinity);
  }

  /** Whether the user has come near lines that are not held yet. */
  get lacksLines() {
    return this.isOpen && (this.#lacksEarlierLines || (this.#isBehind && this.#wantsLaterLines));
  }

  get #lacksEarlierLines() {
    return this.viewport.isNearTop && !this.log.hasStart;
  }

  get #isBehind() {
    return !this.log.hasEnd || Math.min(this.total, this.log.bounds.last) > this.log.ended;
  }

  get #wantsLaterLines() {
    return this.viewport.place.isFollowing ? !this.viewport.isPressed : this.viewport.isNearBottom;
  }

  /** @param {number} line */
  jumpTo(line) {
    Object.assign(this.viewport.place, { line, offset: undefined, isFollowing: line === Infinity });
    this.isOpen = false;
    this.#jumps += 1;
  }

  /** A scroll comes after the jump, so it wins. */
  cancelJump() {
    this.isOpen = true;
    this.#jumps += 1;
  }

  /** @param {AbortSignal} signal */
  async update(signal) {
    const { log, viewport } = this;
    const { isFollowing, line = 1 } = viewport.place;
    const jumps = this.#jumps;
    const isWanted = () => jumps === this.#jumps && isFollowing === viewport.place.isFollowing;
    if (!this.isOpen) {
      await log.openAt(isFollowing ? this.total : Math.min(line, this.total + 1), signal, isWanted);
      this.isOpen ||= isWanted();
    } else if (this.#lacksEarlierLines) {
      await log.extendBack(signal);
    } else if (this.#wantsLaterLines) {
      await log.extendForward(signal);
      if (!log.hasEnd && viewport.place.isFollowing) await log.openAt(log.ended, signal, isWanted); // it has fallen behind a flood
    }
    if (this.isOpen && !viewport.hasSelection)
      log.trimAround(viewport.place.isFollowing ? Infinity : (viewport.place.line ?? 1));
  }
}
