// Templates. A string in one only ever becomes a text node, so a job's output cannot become markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
