// The page's start.

import { render } from "preact";
import { App } from "./frame/app.js";
import { listenForShortcuts } from "./frame/shortcuts.js";
import { html } from "./html.js";
import { shareToken } from "./server/token.js";

shareToken();
listenForShortcuts();
render(html`<${App} />`, document.body);
