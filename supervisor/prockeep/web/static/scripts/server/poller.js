// Running a refresh again and again, one run at a time. A hidden tab rests, and one left alone slows down.

const RETRY_MS = 1000;
const LEFT_ALONE_MS = 15000;

let touchedAt = Date.now();
const isLeftAlone = () => Date.now() - touchedAt > LEFT_ALONE_MS;
for (const type of ["pointermove", "pointerdown", "keydown", "wheel", "focus"]) {
  const onTouch = () => {
    const wasLeftAlone = isLeftAlone();
    touchedAt = Date.now();
    if (wasLeftAlone) dispatchEvent(new Event("return"));
  };
  addEventListener(type, onTouch, { capture: true, passive: true });
}

/** Have every view refresh now, as after an action. */
export const refreshAll = () => dispatchEvent(new Event("refresh"));

export class Poller {
  /** The time between two runs. With Infinity, only `poke` and a failure cause another. */
  intervalMs = Infinity;
  /** How many times longer that is while nobody touches the page. */
  slowdown = 1;

  #stopping = new AbortController();
  #work;
  #timer = 0;
  #isRunning = false;
  #isDue = false;

  /** @param {(signal: AbortSignal) => Promise<boolean>} work It returns whether it has succeeded. */
  constructor(work) {
    const { signal } = this.#stopping;
    this.#work = work;
    addEventListener("refresh", () => this.poke(), { signal });
    addEventListener("return", () => this.slowdown > 1 && this.poke(), { signal });
    document.addEventListener("visibilitychange", () => this.#isDue && this.poke(), { signal });
  }

  get pauseMs() {
    return this.intervalMs * (isLeftAlone() ? this.slowdown : 1);
  }

  /** Run now, or as soon as the run that is under way has ended. */
  async poke() {
    const { signal } = this.#stopping;
    this.#isDue = true;
    if (this.#isRunning || document.hidden || signal.aborted) return;
    clearTimeout(this.#timer);
    this.#isRunning = true;
    this.#isDue = false;
    const hasSucceeded = await this.#work(signal);
    this.#isRunning = false;
    const delayMs = this.#isDue ? 0 : hasSucceeded ? this.pauseMs : RETRY_MS;
    if (delayMs < Infinity) this.#timer = setTimeout(() => this.poke(), delayMs);
  }

  stop() {
    this.#stopping.abort();
  }
}
