// Routes, the search form, the theme and the keys.

import { notify } from "api";
import { showJob } from "job";
import { showOverview } from "overview";
import { showSearch } from "search";
import { drawSidebar, moveFocus } from "sidebar";
import { onChange, startPolling } from "state";

const byId = (id) => document.getElementById(id);
let leaving = new AbortController();

function route() {
  leaving.abort();
  leaving = new AbortController();
  notify(null);
  const [, page, ...rest] = location.hash.split("/");
  const show = page === "job" ? showJob : page === "search" ? showSearch : showOverview;
  show(byId("view"), leaving.signal, ...rest);
  drawSidebar();
}

function search(event) {
  event.preventDefault();
  const pattern = byId("pattern").value;
  const query = new URLSearchParams({ pattern, mode: byId("regex").checked ? "regex" : "literal", ignore_case: byId("any-case").checked });
  const hash = pattern ? `#/search/${query}` : "#/";
  if (hash === location.hash) route();
  else location.hash = hash;
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
}

function toggleTheme() {
  localStorage.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  setTheme(localStorage.theme);
}

function onKey(event) {
  if (event.target.matches("input[type=search], select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const keys = { "/": () => byId("pattern").select(), j: () => moveFocus(1), k: () => moveFocus(-1), Escape: () => (location.hash = "#/") };
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
}

setTheme(localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
byId("theme").addEventListener("click", toggleTheme);
byId("search").addEventListener("submit", search);
addEventListener("keydown", onKey);
addEventListener("hashchange", route);
onChange(drawSidebar);
startPolling();
route();
