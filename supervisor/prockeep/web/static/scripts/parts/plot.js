// A plot of CPU or memory over time.

import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { html } from "../html.js";
import { clock, percent, size } from "./format.js";

const MEASURES = {
  cpu_percent: { label: "CPU", format: percent, leastTop: 10 },
  rss_bytes: { label: "Memory", format: size, leastTop: 1e6 },
};

/** @typedef {keyof typeof MEASURES} Measure */

/** A sample with no neighbour has no line, so it gets a dot. @param {uPlot} plot */
function lonePoints(plot) {
  const values = [...plot.data[1]];
  return values.flatMap((_, index) => ((values[index - 1] ?? values[index + 1] ?? null) === null ? index : []));
}

/** @param {HTMLElement} element @param {Measure} measure @param {boolean} isSmall @returns {uPlot.Options} */
function optionsFor(element, measure, isSmall) {
  const { label, format, leastTop } = MEASURES[measure];
  // A canvas cannot read CSS variables, so the element's own colours carry them.
  const line = () => getComputedStyle(element).outlineColor;
  const grid = { stroke: () => getComputedStyle(element).borderColor, width: 1 };
  const axis = { show: !isSmall, stroke: () => getComputedStyle(element).color, grid, ticks: grid };
  return {
    width: element.clientWidth,
    height: isSmall ? 34 : 170,
    padding: isSmall ? [2, 0, 1, 0] : [10, 30, 0, 0],
    cursor: { show: !isSmall, drag: { x: false, y: false } },
    legend: { show: !isSmall },
    scales: { y: { range: (_plot, _least, most) => [0, Math.max(most ?? 0, leastTop) * 1.1] } },
    axes: [
      { ...axis, space: 120, size: 30, values: (_plot, ticks) => ticks.map((seconds) => clock(seconds * 1000)) },
      { ...axis, size: 70, values: (_plot, ticks) => ticks.map(format) },
    ],
    series: [
      { label: "Time", value: (_plot, seconds) => (seconds ? clock(seconds * 1000) : "") },
      {
        label,
        value: (_plot, value) => (value === null ? "" : format(value)),
        stroke: line,
        fill: () => line().replace(")", ", 0.13)"),
        width: 1.5,
        points: { show: true, size: 4, fill: line, filter: lonePoints },
      },
    ],
  };
}

/** The line breaks where an attempt has ended. @param {Sample[]} samples @param {Measure} measure @param {Attempt[]} attempts */
function dataFor(samples, measure, attempts) {
  const points = [
    ...samples.map((sample) => ({ time: Date.parse(sample.time), value: sample[measure] })),
    ...attempts.slice(1).map((attempt) => ({ time: Date.parse(attempt.started_at), value: null })),
  ].toSorted((a, b) => a.time - b.time);
  const shown = points.slice(points.findIndex((point) => point.value !== null));
  return /** @type {uPlot.AlignedData} */ ([
    shown.map((point) => point.time / 1000),
    shown.map((point) => point.value),
  ]);
}

/** @param {{samples: Sample[], measure: Measure, attempts: Attempt[], caption: string, isSmall?: boolean}} props */
export function Plot({ samples, measure, attempts, caption, isSmall = false }) {
  const holder = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));

  useEffect(() => {
    const element = /** @type {HTMLElement} */ (holder.current);
    const drawn = new uPlot(optionsFor(element, measure, isSmall), [[], []], element);
    const resizes = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height: drawn.height }));
    const recolour = () => drawn.redraw();
    plot.current = drawn;
    resizes.observe(element);
    addEventListener("theme", recolour);
    return () => {
      removeEventListener("theme", recolour);
      resizes.disconnect();
      drawn.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData(dataFor(samples, measure, attempts)), [samples]);

  return html`
    <figure class="plot ${measure} ${isSmall ? "small" : "box"}">
      <figcaption>${MEASURES[measure].label} <b>${caption}</b></figcaption>
      <div ref=${holder} />
    </figure>`;
}

/** What a live job uses now, over its latest samples. @param {Job} job @param {Vitals | undefined} vitals */
export function smallPlots(job, vitals) {
  if (!vitals) return null;
  const shared = { samples: vitals.samples, attempts: job.attempts, isSmall: true };
  return html`
    <div class="plots">
      <${Plot} measure="cpu_percent" caption=${percent(vitals.cpu_percent)} ...${shared} />
      <${Plot} measure="rss_bytes" caption=${size(vitals.rss_bytes)} ...${shared} />
    </div>`;
}
