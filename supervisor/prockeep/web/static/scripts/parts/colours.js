// A terminal's colours, made legible on either theme's background.

/** @typedef {number[]} Rgb */

/** The 16 named colours. */
export const PALETTE = [
  ...["#000000", "#d32f2f", "#2ea043", "#d9b310", "#2f6fdf", "#b04fd0", "#17a8bd", "#e5e5e5"],
  ...["#767f8d", "#ff6b63", "#56d364", "#f5e04b", "#6cabff", "#dc8bff", "#56d8e8", "#ffffff"],
];
export const LEAST_CONTRAST = 4.5; // WCAG's figure for text

// The same as --text and --panel in base.css.
const THEMES = [
  { text: "#1c222b", panel: "#ffffff" },
  { text: "#e2e7ef", panel: "#191d25" },
];
const [BLACK, WHITE] = [0, 255].map((level) => [level, level, level]);

/** @param {number | string} colour @returns {Rgb} */
function rgb(colour) {
  const hex = typeof colour === "number" ? PALETTE[colour] : colour;
  return [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
}

/** @param {Rgb} from @param {Rgb} to @param {number} share */
const mix = (from, to, share) => from.map((level, index) => Math.round(level + (to[index] - level) * share));

/** @param {Rgb} colour */
function luminance(colour) {
  const [red, green, blue] = colour.map((level) =>
    level <= 10 ? level / 3295 : ((level / 255 + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/** @param {Rgb} first @param {Rgb} second */
function contrast(first, second) {
  const ratio = (luminance(first) + 0.05) / (luminance(second) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

/** Move a colour towards black or white, until it can be read. @param {Rgb} text @param {Rgb} background */
function legible(text, background) {
  const extreme = contrast(BLACK, background) > contrast(WHITE, background) ? BLACK : WHITE;
  for (let share = 0; share < 1; share += 0.05) {
    if (contrast(mix(text, extreme, share), background) >= LEAST_CONTRAST) return mix(text, extreme, share);
  }
  return extreme;
}

/** Return the CSS colours of a run of text, for both themes at once. @param {TextStyle} style */
export function coloursOf(style) {
  const [light, dark] = THEMES.map((theme) => {
    const pair = [rgb(style.fg ?? theme.text), rgb(style.bg ?? theme.panel)];
    const [text, background] = style.inverse ? pair.toReversed() : pair;
    return { text: legible(style.dim ? mix(text, background, 0.4) : text, background), background };
  });
  const hasBackground = style.inverse || style.bg !== undefined;
  return {
    color: `light-dark(rgb(${light.text}), rgb(${dark.text}))`,
    background: hasBackground ? `light-dark(rgb(${light.background}), rgb(${dark.background}))` : undefined,
  };
}
