// The agents' conversations whose shell commands have been recorded.

import { html } from "../html.js";
import { ArrowList } from "../navigation/arrow_list.js";
import { Page } from "../navigation/page.js";
import { viewLink } from "../navigation/route.js";
import { clock, counted, dotted, number } from "../parts/format.js";
import { usePagedQuery } from "../parts/paging.js";
import { answer } from "../parts/problems.js";
import { badge } from "../parts/states.js";

const AT_FIRST = 50;

/** @param {string} owner @param {Arguments} [query] */
export const conversationLink = (owner, query) => viewLink("conversation", { owner, ...query });

/** An owner is a client's name and a short id. @param {string} owner */
export const conversationTitle = (owner) => owner.replace(":", " ");

/** @param {Conversation[]} listed @param {(workspace: string) => string} labelOf */
export function conversationRows(listed, labelOf) {
  const rows = listed.map(
    ({ owner, workspace, commands, failed, started_at, ended_at }) => html`
      <div class="trouble" key=${owner}>
        <a class="heading" href=${conversationLink(owner)}>
          <b class="name">${conversationTitle(owner)}</b>
          ${badge("done", counted(commands, "command"))}
          ${failed > 0 && badge("bad", `${number(failed)} failed`)}
          <small>${dotted(labelOf(workspace), `${clock(started_at)} to ${clock(ended_at)}`)}</small>
        </a>
      </div>`,
  );
  return html`<${ArrowList} class="box conversations" label="Conversations">${rows}<//>`;
}

/** @param {{route: Route, version: unknown, labelOf: (workspace: string) => string}} props */
export function ConversationsView({ route, version, labelOf }) {
  const [found, more] = usePagedQuery(route, "conversations", {}, AT_FIRST, version);
  const none = html`
    <p>No command of an agent's own shell has been recorded.</p>
    <p>To record them, run <code>prockeep setup claude-code --shell</code> in your project. Codex, Gemini CLI and opencode work too.</p>`;
  /** @param {Conversations} value */
  const show = (value) =>
    value.conversations.length > 0 ? [conversationRows(value.conversations, labelOf), value.more && more] : none;
  return html`<${Page} route=${route} isReady=${Boolean(found.value)}><h1>Conversations</h1>${answer(found, show)}<//>`;
}
