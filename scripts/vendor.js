// Copy the dashboard's libraries, with their licences, from node_modules into the package, so that installing
// prockeep needs no Node. With --check, only compare them with the versions that package.json pins.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";

const TARGET = "supervisor/prockeep/web/static/vendor";
const FILES = {
  "@xterm/xterm": ["LICENSE", "lib/xterm.mjs", "css/xterm.css"],
  htm: ["LICENSE", "dist/htm.mjs"],
  preact: ["LICENSE", "dist/preact.mjs", "hooks/dist/hooks.mjs"],
  uplot: ["LICENSE", "dist/uPlot.esm.js", "dist/uPlot.min.css"],
};

for (const [library, files] of Object.entries(FILES)) {
  for (const file of files) {
    const content = readFileSync(`node_modules/${library}/${file}`);
    const copy = `${TARGET}/${basename(library)}/${basename(file)}`;
    if (existsSync(copy) && content.equals(readFileSync(copy))) continue;
    if (process.argv.includes("--check")) {
      console.error(`${copy} is not the pinned version: run npm run vendor`);
      process.exit(1);
    }
    mkdirSync(dirname(copy), { recursive: true });
    writeFileSync(copy, content);
  }
}
