// Jobs, sizes and times as people read them.

import { h } from "dom";

export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1) + 0.5) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${(seconds / 3600).toFixed(1)} h` : `${Math.floor(seconds / 86400)} d`;
}

export function clock(time) {
  const date = new Date(time);
  const hour = date.toLocaleTimeString([], { hourCycle: "h23" });
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? hour : `${date.toLocaleDateString([], { month: "short", day: "numeric" })} ${hour}`;
}

export const title = (job) => job.name ?? job.command;
export const folder = (workspace) => workspace.split("/").pop() || "/";
export const link = (job, ...rest) => ["#/job", job, ...rest].join("/");

export function tone(job) {
  if (job.failed || job.crash_loop) return "bad";
  if (job.state === "running") return "good";
  return job.live ? "waiting" : "done";
}

export function state(job) {
  if (job.crash_loop) return "crash loop";
  if (job.state === "exited") return `exit ${job.exit_code}`;
  if (job.state === "running" && job.ready === false) return "starting";
  return job.state === "killed" ? job.signal : job.state.replaceAll("_", " ");
}

export const badge = (job) => h("span", { class: `badge ${tone(job)}` }, state(job));

export function byWorkspace(jobs, first) {
  const groups = new Map([[first, []]]);
  for (const job of jobs) groups.set(job.workspace, [...(groups.get(job.workspace) ?? []), job]);
  return [...groups].filter(([, members]) => members.length);
}
