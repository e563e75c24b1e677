// Sizes, times and counts as people read them.

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1) + 0.5) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${(seconds / 3600).toFixed(1)} h` : `${Math.floor(seconds / 86400)} d`;
}

// Making a format takes far longer than using one.
const HOUR = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });
const FULL = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const NUMBER = new Intl.NumberFormat();

/** A local time, with its day unless that is today. @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? HOUR.format(date) : `${DAY.format(date)} ${HOUR.format(date)}`;
}

/** @param {string} time */
export const dateAndTime = (time) => FULL.format(new Date(time));

/** @param {number} value */
export const number = (value) => NUMBER.format(value);

/** @param {number} value */
export const percent = (value) => `${Number(value.toFixed(value < 10 ? 1 : 0))}%`;

/** @param {number} value @param {string} noun */
export const counted = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

/** Show the ends of a command's lines where there is room for only one. @param {string} text */
export const oneLine = (text) => text.trimEnd().replaceAll("\n", " ↵ ");

/** Join the parts that are there. @param {unknown[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
