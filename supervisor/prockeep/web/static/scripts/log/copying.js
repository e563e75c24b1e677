// Copying a selection as the job printed it. It may reach over lines that the page has let go, or has cut.

import { announce } from "../parts/action.js";
import { counted } from "../parts/format.js";

/** @typedef {{line: number, column: number}} Position A column counts code points. */

/** @param {Position} a @param {Position} b */
const inOrder = (a, b) => a.line - b.line || Math.sign(a.column - b.column) || 0;

export class LogSelection {
  /** Where the user began. The browser forgets that when its row goes. @type {Position | null} */
  #anchor = null;
  /** The selection, if it is more than the browser shows. @type {Position[] | null} */
  #reach = null;
  #log;

  /** @param {import("./window.js").LogWindow} log */
  constructor(log) {
    this.#log = log;
  }

  /** @param {MouseEvent} event */
  onPress(event) {
    if (event.button === 0) this.#reach = null; // the menu of another button may copy it
  }

  /** Note where a click has left the caret, or how far Shift has extended it. @param {MouseEvent} event */
  onClick(event) {
    const selection = /** @type {Selection} */ (getSelection());
    const focus = this.#position(selection.focusNode, selection.focusOffset);
    if (!event.shiftKey) this.#anchor = this.#position(selection.anchorNode, selection.anchorOffset);
    const isHeld = this.#log.lines.some((each) => each.line === this.#anchor?.line);
    this.#reach = event.shiftKey && this.#anchor && focus && !isHeld ? [this.#anchor, focus] : null;
    if (this.#reach && focus && this.#anchor) {
      const rows = /** @type {Element} */ (event.currentTarget).firstElementChild;
      const edge = inOrder(this.#anchor, focus) < 0 ? 0 : rows?.childNodes.length;
      if (rows && selection.focusNode)
        selection.setBaseAndExtent(rows, edge ?? 0, selection.focusNode, selection.focusOffset);
    }
  }

  /** @param {Element} element @param {number} total */
  selectAll(element, total) {
    const { first, last } = this.#log.bounds;
    getSelection()?.selectAllChildren(element);
    this.#reach = [
      { line: first, column: 0 },
      { line: Math.min(last, Math.max(total, this.#log.lines.at(-1)?.line ?? 0)), column: Infinity },
    ];
  }

  /** @param {ClipboardEvent} event @param {Element} element */
  onCopy(event, element) {
    const selected = this.#selectedIn(element);
    if (!selected) return;
    event.preventDefault();
    const [from, to] = (this.#reach ?? selected).toSorted(inOrder);
    const held = this.#log.lines.filter((each) => each.line >= from.line && each.line <= to.line);
    if (held.length > to.line - from.line && held.every((each) => each.cut.every((count) => count === 0))) {
      /** @type {[number, string][]} */
      const lines = held.map((each) => [each.line, each.runs.map(([text]) => text).join("")]);
      event.clipboardData?.setData("text/plain", joined(lines, from, to));
      announce("copy", null);
    } else this.#copyFromServer(from, to);
  }

  /** @param {Position} from @param {Position} to */
  async #copyFromServer(from, to) {
    const reading = this.#log.texts(from.line, to.line);
    const text = reading.then((lines) => new Blob([joined(lines, from, to)], { type: "text/plain" }));
    try {
      // A browser allows the write only at once, so it gets a promise of the text.
      const [lines] = await Promise.all([
        reading,
        navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]),
      ]);
      const missing = to.line - from.line + 1 - lines.length;
      const lost = missing > 0 ? ` The other ${counted(missing, "line")} of the selection cannot be read.` : "";
      announce("copy", `Copied ${counted(lines.length, "line")}.${lost}`, lost ? "waiting" : "good");
    } catch (error) {
      announce("copy", `Nothing was copied: ${/** @type {Error} */ (error).message}`);
    }
  }

  /** Find the ends of the browser's selection, which may begin or end between rows. @param {Element} element */
  #selectedIn(element) {
    const selection = getSelection();
    if (!selection || selection.isCollapsed) return null;
    const range = selection.getRangeAt(0);
    const rows = [...element.querySelectorAll(".row")].filter((row) => range.intersectsNode(row));
    if (rows.length === 0) return null;
    return [
      this.#positionIn(rows[0], range.startContainer, range.startOffset),
      this.#positionIn(rows[rows.length - 1], range.endContainer, range.endOffset),
    ];
  }

  /** @param {Node | null} node @param {number} offset */
  #position(node, offset) {
    const row = (node instanceof Element ? node : node?.parentElement)?.closest(".row");
    return row && node ? this.#positionIn(row, node, offset) : null;
  }

  /** Either edge of a line that was cut stands for the end of the whole line. @param {Element} row @param {Node} node @param {number} offset */
  #positionIn(row, node, offset) {
    const [line, text] = [Number(row.getAttribute("data-line")), /** @type {Element} */ (row.querySelector(".text"))];
    const before = new Range();
    before.selectNodeContents(text);
    const side = before.comparePoint(node, offset);
    if (side === 0) before.setEnd(node, offset);
    const shown = side < 0 ? "" : before.toString();
    const skipped = this.#log.lines.find((each) => each.line === line)?.cut[0] ?? 0;
    return { line, column: shown === "" ? 0 : shown === text.textContent ? Infinity : skipped + [...shown].length };
  }
}

/** @param {[line: number, text: string][]} lines @param {Position} from @param {Position} to */
function joined(lines, from, to) {
  /** @param {[number, string]} each */
  function part([line, text]) {
    if (line !== from.line && line !== to.line) return text;
    return [...text].slice(line === from.line ? from.column : 0, line === to.line ? to.column : Infinity).join("");
  }
  return lines.map(part).join("\n");
}
