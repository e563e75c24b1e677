// An xterm.js terminal that shows a job's output and obeys nothing else in it.

import { DIRECTION_CONTROLS } from "../html.js";
import { LEAST_CONTRAST, PALETTE } from "../parts/colours.js";
import { applyWidths } from "./widths.js";

const [SMALLEST_FONT_PX, FONT_PX] = [9, 13];
const RESET = "\x18\x1bc"; // the first ends any unfinished sequence
const COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const BRIGHT_COLOURS = COLOURS.map((name) => `bright${name[0].toUpperCase()}${name.slice(1)}`);

// The supervisor's emulator has answered these questions, so a second answer would be typed into the job.
const QUESTIONS = [
  { final: "c" },
  { prefix: ">", final: "c" },
  { prefix: ">", final: "q" },
  { final: "n" },
  { prefix: "?", final: "n" },
  { intermediates: "$", final: "p" },
  { prefix: "?", intermediates: "$", final: "p" },
  { final: "t" },
];
const [LINK, CLIPBOARD, COLOUR_COMMANDS] = [8, 52, [4, 10, 11, 12]];

/** @param {import("@xterm/xterm").IParser} parser */
function ignoreCommands(parser) {
  const ignore = () => true;
  for (const question of QUESTIONS) parser.registerCsiHandler(question, ignore);
  for (const command of [LINK, CLIPBOARD, ...COLOUR_COMMANDS]) parser.registerOscHandler(command, ignore);
  parser.registerDcsHandler({ intermediates: "$", final: "q" }, ignore);
}

export class Screen {
  #pane;
  #cell;
  #decoder = new TextDecoder();

  /** @param {typeof import("@xterm/xterm").Terminal} Terminal @param {HTMLElement} pane @param {Parameters<typeof applyWidths>[1]} widths */
  constructor(Terminal, pane, widths) {
    const named = [...COLOURS, ...BRIGHT_COLOURS].map((name, index) => [name, PALETTE[index]]);
    this.#pane = pane;
    this.xterm = new Terminal({
      allowProposedApi: true, // for the widths
      disableStdin: true,
      cursorInactiveStyle: "outline",
      fontFamily: getComputedStyle(pane).fontFamily,
      fontSize: FONT_PX,
      minimumContrastRatio: LEAST_CONTRAST,
      // It is dark in either theme, since that is what a program is told when it asks.
      theme: { background: "#000000", foreground: "#e5e5e5", ...Object.fromEntries(named) },
    });
    ignoreCommands(this.xterm.parser);
    applyWidths(this.xterm, widths);
    this.xterm.open(pane);
    const { width, height } = /** @type {Element} */ (pane.querySelector(".xterm-screen")).getBoundingClientRect();
    this.#cell = { width: width / this.xterm.cols, height: height / this.xterm.rows };
    this.xterm.write("\x1b[?1049h\x1b[?1049l"); // xterm.js draws no cursor before its first focus, or this
  }

  /** The rows and columns that fill the pane. */
  get room() {
    const { width, height } = this.#space;
    return [Math.max(2, Math.floor(height / this.#cell.height)), Math.max(10, Math.floor(width / this.#cell.width))];
  }

  get #space() {
    const { paddingLeft, paddingTop } = getComputedStyle(this.#pane);
    const [left, top] = [paddingLeft, paddingTop].map(Number.parseFloat);
    return { width: this.#pane.offsetWidth - 2 * left - 14, height: this.#pane.offsetHeight - 2 * top }; // 14 for a scroll bar
  }

  /** @param {TerminalUpdate} update @param {() => void} onDrawn */
  draw({ rows, cols, is_whole, data }, onDrawn) {
    if (is_whole) {
      this.#decoder = new TextDecoder();
      this.xterm.resize(cols, rows);
      this.fit();
    }
    const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
    const text = this.#decoder.decode(bytes, { stream: true }).replace(DIRECTION_CONTROLS, "");
    this.xterm.write(is_whole ? RESET + text : text, () => {
      this.#showCursor();
      onDrawn();
    });
  }

  /** Shrink the font until the job's whole screen is in view, as far as it stays legible. */
  fit() {
    const [rows, cols] = this.room;
    const scale = Math.min(1, rows / this.xterm.rows, cols / this.xterm.cols);
    this.xterm.options.fontSize = Math.max(SMALLEST_FONT_PX, Math.floor(FONT_PX * scale));
    this.#showCursor();
  }

  #showCursor() {
    const pane = this.#pane;
    const rowPx = pane.scrollHeight / this.xterm.rows;
    const top = this.xterm.buffer.active.cursorY * rowPx;
    pane.scrollTop = Math.min(top, Math.max(pane.scrollTop, top + 2 * rowPx - pane.clientHeight));
  }
}
