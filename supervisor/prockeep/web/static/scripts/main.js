// The page's start.

import { render } from "preact";
import { App } from "./frame/app.js";
import { html } from "./html.js";
import { listenForShortcuts } from "./navigation/shortcuts.js";
import { keepSteady } from "./navigation/steady.js";
import { shareToken } from "./server/token.js";

shareToken();
listenForShortcuts();
keepSteady();
render(html`<${App} />`, document.body);
