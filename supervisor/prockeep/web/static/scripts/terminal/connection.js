// Joining a screen in the page to a job's terminal. web/terminal.py describes the messages.

import { muteShortcuts } from "../navigation/shortcuts.js";
import { errorFrom, jobPath, queryString } from "../server/api.js";
import { token } from "../server/token.js";

const RECONNECT_MS = 1000;

/** @typedef {{isConnected: boolean, isTyping: boolean, error?: Error}} ConnectionState */

export class Connection {
  /** @type {ConnectionState} */
  state = { isConnected: false, isTyping: false };

  #address;
  #screen;
  #onChange;
  #socket;
  #isClosed = false;

  /** @param {string} job @param {import("./screen.js").Screen} screen @param {() => void} onChange */
  constructor(job, screen, onChange) {
    this.#address = `ws://${location.host}/api/${jobPath(job, "terminal")}?${queryString({ token })}`;
    this.#screen = screen;
    this.#onChange = onChange;
    this.#socket = this.#connect();
    screen.xterm.onData((text) => this.#type(new TextEncoder().encode(text)));
    screen.xterm.onBinary((text) => this.#type(Uint8Array.from(text, (character) => character.charCodeAt(0))));
    screen.xterm.attachCustomKeyEventHandler((event) => this.#isForJob(event));
  }

  takeOver() {
    muteShortcuts(true);
    this.#change({ isTyping: true, error: undefined });
    this.fit();
    this.#screen.xterm.focus();
  }

  handBack() {
    this.stopTyping();
    muteShortcuts(false);
  }

  /** Unlike `handBack`, this may come as a surprise, so the shortcuts stay muted. */
  stopTyping() {
    this.#send({ hand_back: true });
    this.#change({ isTyping: false });
  }

  fit() {
    if (this.state.isTyping) this.#send({ take_over: this.#screen.room });
    this.#screen.fit();
  }

  close() {
    this.#isClosed = true;
    this.#socket.close();
  }

  /** A lost connection turns typing off, so that no key is taken for sent. */
  #connect() {
    const socket = new WebSocket(this.#address);
    socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    socket.onclose = () => {
      if (this.#isClosed) return;
      this.#change({ isConnected: false, isTyping: false });
      setTimeout(() => {
        if (!this.#isClosed) this.#socket = this.#connect();
      }, RECONNECT_MS);
    };
    return socket;
  }

  /** @param {TerminalUpdate | {error: Parameters<typeof errorFrom>[0]}} message */
  #receive(message) {
    if (this.#isClosed) return;
    if ("error" in message) {
      this.#change({ error: errorFrom(message.error) });
      return;
    }
    if (!this.state.isConnected) this.#change({ isConnected: true, error: undefined });
    this.#screen.draw(message, () => this.#send({ drawn: true }));
  }

  /** Ctrl-] hands back, as it detaches from `prockeep attach`. Ctrl-C copies a selection. @param {KeyboardEvent} event */
  #isForJob(event) {
    const isWayOut = event.ctrlKey && event.key === "]";
    if (isWayOut && this.state.isTyping) this.handBack();
    return this.state.isTyping && !(event.ctrlKey && event.key === "c" && this.#screen.xterm.hasSelection());
  }

  /** @param {Uint8Array} bytes */
  #type(bytes) {
    if (this.state.isTyping)
      this.#send({ keys: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) });
  }

  /** @param {object} message */
  #send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** @param {Partial<ConnectionState>} change */
  #change(change) {
    this.state = { ...this.state, ...change };
    this.#screen.xterm.options.disableStdin = !this.state.isTyping;
    this.#onChange();
  }
}
