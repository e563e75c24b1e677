// The bar at the top: the views, a quick search, and the theme.

import { useLayoutEffect, useState } from "preact/hooks";
import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { searchLink, viewLink, visit } from "../navigation/route.js";
import { submitted } from "../parts/forms.js";
import { source } from "../server/api.js";

function ThemeButton() {
  const [isDark, setDark] = useState(() => {
    return localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  });

  useLayoutEffect(() => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    dispatchEvent(new Event("theme"));
  }, [isDark]);

  function toggle() {
    localStorage.theme = isDark ? "light" : "dark";
    setDark(!isDark);
  }

  return html`<button type="button" onclick=${toggle}>${isDark ? "Light theme" : "Dark theme"}</button>`;
}

const onSearch = submitted(({ pattern }) => visit(searchLink({ pattern, ignore_case: "true" })));

/** The search page has a fuller form of its own. @param {{route: Route}} props */
export function Header({ route }) {
  /** @param {string} page @param {string} label */
  const link = (page, label) =>
    html`<a href=${viewLink(page)} aria-current=${route.page && page.startsWith(route.page) ? "page" : undefined}>${label}</a>`;
  const search = html`
    <form role="search" onsubmit=${onSearch}>
      <input id="pattern" name="pattern" type="search" placeholder="Search all output  ( / )" aria-label="Search all output" />
    </form>`;
  return html`
    <header>
      <${ArrowList} class="views" label="Views">
        <a class="brand" href="#/">prockeep</a>
        ${source !== "fleet" && [link("tests", "Tests"), link("conversations", "Conversations")]}
      <//>
      ${route.page === "search" ? html`<span />` : search}
      <${ThemeButton} />
    </header>`;
}
