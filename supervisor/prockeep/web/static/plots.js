// A job's ports, and its CPU and memory over the last minutes.

import { h } from "dom";
import { size } from "format";
import { SAMPLES, shared } from "state";

const HEIGHT = 30;

function plot(label, text, values, floor) {
  const top = Math.max(floor, ...values) * 1.1;
  const series = values.length > 1 ? values : [values[0], values[0]];
  const step = SAMPLES / Math.max(series.length - 1, 10);
  const left = SAMPLES - step * (series.length - 1);
  const points = series.map((value, index) => `${left + index * step},${HEIGHT - 1 - (value / top) * (HEIGHT - 1)}`);
  return h(
    "figure",
    { class: `plot ${label.toLowerCase()}` },
    h("figcaption", {}, label, h("b", {}, text)),
    h(
      "svg",
      { viewBox: `0 0 ${SAMPLES} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      h("polygon", { points: [`${left},${HEIGHT}`, ...points, `${SAMPLES},${HEIGHT}`].join(" ") }),
      h("polyline", { points: points.join(" ") }),
    ),
  );
}

export function plots(job) {
  const samples = (shared.usage.get(job.id) ?? []).filter((sample) => sample.rss_bytes !== null);
  const now = samples.at(-1);
  if (!now) return null;
  return h(
    "div",
    { class: "plots" },
    plot("CPU", `${Math.round(now.cpu_percent)}%`, samples.map((sample) => sample.cpu_percent), 20),
    plot("Memory", size(now.rss_bytes), samples.map((sample) => sample.rss_bytes), 1),
  );
}

export function ports(job) {
  const open = shared.usage.get(job.id)?.at(-1).ports ?? [];
  return open.slice(0, 4).map((port) => h("span", { class: "port" }, `:${port}`));
}
