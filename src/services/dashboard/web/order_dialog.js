// The dialog that asks before an order is sent.

import { messageOf } from "./api.js";
import { byId, make, setText } from "./dom.js";
import { playerName } from "./format.js";
import { toast } from "./toast.js";

/** @import { Order } from "./orders.js" */
/** @import { Session } from "./types.js" */

const REASON_BYTES_MAX = 255;

const dialog = byId("order", "dialog");
const form = byId("order-form", "form");
const confirm = byId("order-confirm", "button");
const consent = byId("order-consent", "input");

function readValues() {
  return Object.fromEntries([...new FormData(form)].map(([key, value]) => [key, `${value}`]));
}

/** Its limit is in bytes, which maxlength cannot count. */
function makeReason() {
  const reason = make("input", { name: "reason", autocomplete: "off" });
  reason.addEventListener("input", () => {
    const { read } = new TextEncoder().encodeInto(reason.value, new Uint8Array(REASON_BYTES_MAX));
    const excess = [...reason.value.slice(read)].length;
    reason.setCustomValidity(excess === 0 ? ""
      : `The reason is too long by ${excess} ${excess === 1 ? "character" : "characters"}.`);
    setText(byId("order-error"), reason.validationMessage);
  });
  return reason;
}

/** @param {Order} order */
function drawReview(order) {
  const review = order.review(readValues());
  setText(byId("order-effect"), review.effect + (order.undo ? "" : " This cannot be undone."));
  setText(byId("order-warning"), review.warnings?.filter(Boolean).join("\n") ?? "");
  setText(byId("order-consent-title"), review.consent ?? "");
  consent.required = Boolean(review.consent);
  consent.checked &&= consent.required;
  byId("order-consent-label").hidden = !consent.required;
}

/**
 * A disabled button would lose the focus.
 * @param {boolean} busy
 */
function setBusy(busy) {
  confirm.setAttribute("aria-disabled", String(busy));
}

/**
 * @param {Session} session
 * @param {Order} order
 * @param {() => void} changed
 */
export function confirmOrder(session, order, changed) {
  const name = playerName(session);
  const reason = makeReason();
  const { undo } = order;
  // By the time of an answer, the dialog may be closed or hold another order.
  const isShown = () => dialog.open && reason.isConnected;

  byId("order-title").replaceChildren(`${order.verb} `, make("bdi", {}, name), "?");
  byId("order-fields").replaceChildren(...order.fields,
    make("label", { class: "field" }, "Reason (optional)", reason));
  setText(byId("order-error"), "");
  setText(confirm, order.verb);
  confirm.className = order.dangerous ? "danger" : "primary";
  setBusy(false);
  drawReview(order);
  const ready = order.ready?.then(() => isShown() && drawReview(order));

  const send = async () => {
    const answer = await order.send(readValues());
    if (isShown()) dialog.close();
    toast(`${order.done} ${name}.`, undo && (async () => {
      toast(await undo(answer));
      changed();
    }));
    changed();
  };

  byId("order-cancel").onclick = () => dialog.close();
  form.onchange = () => drawReview(order);
  // A key that is still held from opening the dialog must not also confirm it.
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.getAttribute("aria-disabled") === "true") return;
    setText(byId("order-error"), "");
    setBusy(true);
    try {
      await ready;
      if (isShown() && form.reportValidity()) await send();
    } catch (error) {
      if (isShown()) setText(byId("order-error"), messageOf(error));
      else toast(`${order.verb} ${name}: ${messageOf(error)}`);
    }
    if (isShown()) setBusy(false);
  };
  dialog.showModal();
  reason.focus();
}
