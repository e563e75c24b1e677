// Giving each character the columns that the supervisor's emulator gives it. Otherwise an edit would land in another cell.

const GRAPHEME_CLUSTERS = 2027; // with this mode on, a character and its modifiers share their cells
const [TEXT_STYLE, EMOJI_STYLE] = ["\ufe0e", "\ufe0f"];
const graphemes = new Intl.Segmenter();

/** @param {import("@xterm/xterm").Terminal} xterm @param {[first: number, width: 0 | 1 | 2][]} widths */
export function applyWidths(xterm, widths) {
  let [hasClusters, cluster] = [false, ""];

  /** @param {number} code */
  function wcwidth(code) {
    let [low, high] = [0, widths.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (widths[middle][0] <= code) low = middle;
      else high = middle;
    }
    return widths[low][1];
  }

  /** Give a cluster's width with one more character, or 0 if that begins another. @param {string} next @param {number} before */
  function clusterWidth(next, before) {
    if (cluster.length + next.length !== graphemes.segment(cluster + next).containing(0)?.segment.length) return 0;
    if (next === EMOJI_STYLE || next === TEXT_STYLE)
      return /^\p{Emoji}$/u.test(cluster) ? Math.max(before, next === EMOJI_STYLE ? 2 : 1) : before;
    return wcwidth(next.codePointAt(0) ?? 0) ? 2 : before;
  }

  /** xterm.js packs a width and whether to join the cell before into one number. @param {number} code @param {number} preceding */
  function charProperties(code, preceding) {
    const [width, before] = [wcwidth(code), (preceding >> 1) & 3];
    let joint = width === 0 ? before : 0;
    if (hasClusters) {
      const next = String.fromCodePoint(code);
      joint = (before && code > 0xff && clusterWidth(next, before)) || joint;
      cluster = joint ? cluster + next : next;
    }
    return joint ? (joint << 1) | 1 : width << 1;
  }

  /** @param {boolean} isOn */
  function switchTo(isOn) {
    hasClusters = isOn;
    return false; // xterm.js handles the sequence too
  }
  for (const final of ["h", "l"])
    xterm.parser.registerCsiHandler(
      { prefix: "?", final },
      (modes) => modes.includes(GRAPHEME_CLUSTERS) && switchTo(final === "h"),
    );
  xterm.parser.registerEscHandler({ final: "c" }, () => switchTo(false));
  xterm.unicode.register({ version: "prockeep", wcwidth, charProperties });
  xterm.unicode.activeVersion = "prockeep";
}
