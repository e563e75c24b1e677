// Written by `prockeep setup opencode --shell`, and removed by `prockeep setup opencode --remove-hook`.
// It tells prockeep of each shell command, and appends what that answers. A throw would replace the tool's result.

import { spawn } from "node:child_process";
import { resolve } from "node:path";

const HOOK = "COMMAND";
const LIMIT_MS = 10_000;

function ask(payload) {
  const answer = new Promise((done, fail) => {
    const child = spawn("/bin/sh", ["-c", HOOK], { stdio: ["pipe", "pipe", "ignore"] });
    const timer = setTimeout(fail, LIMIT_MS);
    const parts = [];
    child.on("error", fail);
    child.on("close", () => {
      clearTimeout(timer);
      done(Buffer.concat(parts).toString());
    });
    child.stdout.on("data", (part) => parts.push(part));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  });
  return answer.then((text) => JSON.parse(text).hookSpecificOutput.additionalContext).catch(() => "");
}

export const Prockeep = async ({ directory }) => {
  const began = new Map();
  const briefings = new Map(); // each stays the same until a compaction, so that the prompt can be cached
  return {
    "tool.execute.before": async ({ tool, callID }) => {
      if (tool === "bash") began.set(callID, Date.now());
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      if (tool !== "bash" || typeof result?.output !== "string") return;
      const duration_ms = began.has(callID) ? Date.now() - began.get(callID) : undefined;
      began.delete(callID);
      const added = await ask({
        hook_event_name: "PostToolUse",
        session_id: sessionID,
        cwd: resolve(directory, String(args?.workdir ?? ".")),
        tool_name: tool,
        tool_use_id: callID,
        tool_input: args,
        tool_response: result,
        duration_ms,
      });
      if (added) result.output += `\n\n${added}`;
    },
    "experimental.chat.system.transform": async ({ sessionID }, prompt) => {
      if (!sessionID) return;
      if (!briefings.has(sessionID))
        briefings.set(sessionID, ask({ hook_event_name: "SessionStart", session_id: sessionID, cwd: directory }));
      const briefing = await briefings.get(sessionID);
      if (briefing) prompt.system?.push(briefing);
    },
    event: async ({ event }) => {
      if (event?.type === "session.compacted") briefings.delete(event.properties?.sessionID);
    },
  };
};
