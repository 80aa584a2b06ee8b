// The tab's one event stream. EventSource cannot send a token, so this reads it with fetch.

import { messageOf, open, statusOf } from "./api.js";

/** @import { Event } from "./types.js" */

const RETRY_MS = 2000;
// An upgrade closes the stream, and the new program is already there to take the next.
const REOPEN_MS = 100;

/**
 * @typedef {object} Listener
 * @property {(event: Event) => void} event
 * @property {() => void} opened Whatever happened before this was missed.
 * @property {(problem: string) => void} broke
 */

export class EventStream {
  #listener;
  #abort = new AbortController();

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
  }

  /** @param {number | null} session The one whose messages are wanted too. */
  start(session) {
    this.stop();
    this.#abort = new AbortController();
    this.#keepOpen(session, this.#abort.signal);
  }

  stop() {
    this.#abort.abort();
  }

  /**
   * @param {number | null} session
   * @param {AbortSignal} signal
   */
  async #keepOpen(session, signal) {
    while (!signal.aborted) {
      const askedAt = performance.now();
      try {
        const query = session === null ? "" : `?session=${session}`;
        await this.#read(await open(`v1/events${query}`, { signal }));
        this.#listener.broke("the stream has ended");
      } catch (error) {
        if (signal.aborted) return;
        if (statusOf(error) === 404 && session !== null) {
          session = null;
          continue;
        }
        this.#listener.broke(messageOf(error));
      }
      const wait = Math.max(REOPEN_MS, askedAt + RETRY_MS - performance.now());
      await new Promise((resume) => setTimeout(resume, wait));
    }
  }

  /** @param {Response} response */
  async #read({ body }) {
    if (!body) return;
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    this.#listener.opened();
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      const lines = (unfinished + part.value).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data:")) this.#listener.event(JSON.parse(line.slice(5)));
      }
    }
  }
}
