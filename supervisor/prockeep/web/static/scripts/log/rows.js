// The rows of a log: its lines, the dividers between attempts, and the gaps.

import { html } from "../html.js";
import { clock, counted, dotted, duration, number } from "../parts/format.js";
import { styledText } from "../parts/runs.js";
import { source } from "../server/api.js";

/** @param {Attempt} attempt */
function divider(attempt) {
  const outcome = attempt.ended_at ? `${attempt.words} after ${duration(attempt.duration_s ?? 0)}` : attempt.words;
  const text = dotted(`Attempt ${attempt.number}`, `started ${clock(attempt.started_at)}`, outcome);
  return html`<div key="attempt ${attempt.number}" class="divider ${attempt.tone}">${text}</div>`;
}

/** @param {number} first @param {number} last */
function gap(first, last) {
  const lines = first === last ? `Line ${number(first)} is` : `Lines ${number(first)} to ${number(last)} are`;
  return html`<div key="gap ${first}" class="divider waiting">${lines} ${source === "fleet" ? "not in the fleet" : "no longer stored"}</div>`;
}

/** @param {Line} line @param {boolean} isTarget @param {(line: number) => void} showWhole */
function row(line, isTarget, showWhole) {
  /** @param {number} count */
  const rest = (count) =>
    count > 0 &&
    html`<button type="button" onclick=${() => showWhole(line.line)}>${counted(count, "more character")}</button>`;
  return html`
    <div key="${line.line} ${line.stream}" class="row ${line.stream} ${isTarget ? "target" : ""}" data-line=${line.line}>
      <span class="gutter" data-number=${line.line} title=${clock(line.time)} />
      <span class="content">${rest(line.cut[0])}<span class="text">${styledText(line.runs)}</span>${rest(line.cut[1])}</span>
    </div>`;
}

/**
 * @param {import("./window.js").LogWindow} log
 * @param {Attempt[]} attempts Those that get a divider.
 * @param {number} target The line that a link has led to.
 * @param {(line: number) => void} showWhole
 */
export function rows(log, attempts, target, showWhole) {
  let expected = log.hasStart ? log.bounds.first : (log.lines[0]?.line ?? Infinity);
  const pending = attempts.filter((attempt) => attempt.first_line >= expected);
  const shown = [];
  // Lines of the next attempt may have come before the news of it.
  for (const line of log.lines.filter((each) => each.line <= log.bounds.last)) {
    if (line.line > expected) shown.push(gap(expected, line.line - 1));
    while (pending[0]?.first_line <= line.line) shown.push(...pending.splice(0, 1).map(divider));
    shown.push(row(line, line.line === target, showWhole));
    expected = line.line + 1;
  }
  const last = Math.min(log.ended, log.bounds.last);
  return log.hasEnd
    ? [
        ...shown,
        last >= expected && gap(expected, last),
        ...pending.filter((each) => each.first_line <= last + 1).map(divider),
      ]
    : shown;
}
