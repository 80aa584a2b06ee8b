// The line at the bottom that says what has just changed, and offers to undo it.

import { messageOf } from "./api.js";
import { byId, make } from "./dom.js";

const NEWS_MS = 5000;
const UNDO_MS = 60_000;

const box = byId("toast");
let timer = 0;

/** Whatever lies outside a modal dialog is dimmed, and cannot be clicked. */
function place() {
  const parent = document.querySelector("dialog[open]") ?? document.body;
  if (box.parentElement !== parent) parent.append(box);
}

document.addEventListener("close", place, true);

/**
 * @param {string} text
 * @param {() => Promise<unknown>} [undo] Shows its own success.
 */
export function toast(text, undo) {
  const opener = document.activeElement;
  const clear = () => {
    if (box.contains(document.activeElement) && opener instanceof HTMLElement) {
      opener.focus({ preventScroll: true });
    }
    box.replaceChildren();
  };
  place();
  box.replaceChildren(make("span", {}, text));
  clearTimeout(timer);
  timer = setTimeout(clear, undo ? UNDO_MS : NEWS_MS);
  if (!undo) return;

  const button = make("button", { type: "button", class: "small undo" }, "Undo");
  const close = make("button", { type: "button", class: "close", "aria-label": "Dismiss" });
  button.addEventListener("click", () => {
    clear();
    undo().catch((error) => toast(`Undo: ${messageOf(error)}`, undo));
  });
  close.addEventListener("click", clear);
  box.append(button, close);
}

/** For when the change was made under another token, or to another process. */
export function withdrawUndo() {
  if (box.querySelector(".undo")) box.replaceChildren();
}
