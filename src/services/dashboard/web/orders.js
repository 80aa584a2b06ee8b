// Kick, ban, mute and move: each asks first, and says what will happen and to whom.

import { change, messageOf } from "./api.js";
import { byId, make, setText, toast } from "./dom.js";
import { count, ipOf, playerName } from "./format.js";

/** @import { Route, Session } from "./types.js" */

const DURATIONS = [["10", "10 minutes"], ["60", "1 hour"], ["1440", "1 day"], ["10080", "1 week"],
  ["0", "Until lifted"]];

/**
 * @typedef {object} Order
 * @property {string} verb
 * @property {string} done
 * @property {string} effect
 * @property {string} [warning]
 * @property {boolean} [dangerous]
 * @property {HTMLElement[]} fields
 * @property {(values: Record<string, string>) => Promise<unknown>} send
 */

/**
 * @param {string} title
 * @param {string} name
 * @param {string[][]} options Each is a value and its title.
 */
function choiceField(title, name, options) {
  return make("label", { class: "field" }, title,
    make("select", { name }, ...options.map(([value, text]) => make("option", { value }, text))));
}

/**
 * @param {Session} session
 * @param {Route[]} routes
 */
export function destinationsFor(session, routes) {
  return routes.filter(({ name, status }) => name !== session.route &&
    status.abilities.includes("destination") && !status.draining);
}

/**
 * @param {Session} session
 * @returns {Order}
 */
export function kickOrder(session) {
  return {
    verb: "Kick",
    done: "Kicked",
    effect: session.abilities.includes("disconnect")
      ? "They are disconnected and shown the reason. They can join again at once."
      : "Their session ends, but their next packet can open a new one. A ban keeps them out.",
    dangerous: true,
    fields: [],
    send: ({ reason }) =>
      change("POST", `v1/sessions/${session.id}/kick`, { reason: reason || null }),
  };
}

/**
 * @param {Session} session
 * @param {Route[]} routes
 * @returns {Order}
 */
export function moveOrder(session, routes) {
  return {
    verb: "Move",
    done: "Sent the move to",
    effect: "Their game is redirected once the other server has answered. " +
      "A client before DDNet 17.2 is only told where to connect.",
    fields: [choiceField("To", "destination", destinationsFor(session, routes).map(
      ({ name, status }) => [name, status.health === "down" ? `${name} (down)` : name]))],
    send: ({ destination, reason }) =>
      change("POST", `v1/sessions/${session.id}/move`, { destination, reason: reason || null }),
  };
}

/**
 * It names the address and not the session, so that leaving first is no escape.
 * @param {"ban" | "mute"} kind
 * @param {Session} session
 * @param {Session[]} everyone
 * @returns {Order}
 */
export function sanctionOrder(kind, session, everyone) {
  const ip = ipOf(session.client);
  const others = everyone.filter(({ id, client, passing }) =>
    id !== session.id && !passing && ipOf(client) === ip).length;
  const wording = {
    ban: { verb: "Ban", done: "Banned", effect: `Everyone at ${ip} is disconnected and kept out.` },
    mute: { verb: "Mute", done: "Muted", effect: `Nobody at ${ip} can chat. They keep playing.` },
  };
  return {
    ...wording[kind],
    warning: others === 0 ? ""
      : `${count(others)} other ${others === 1 ? "player has" : "players have"} this address too.`,
    dangerous: kind === "ban",
    fields: [
      choiceField("For", "minutes", DURATIONS),
      choiceField("On", "route", [["", "Every route"], [session.route, `Only ${session.route}`]]),
    ],
    send: ({ minutes, route, reason }) => change("POST", "v1/sanctions",
      { kind, ip, minutes: Number(minutes), route: route || null, reason: reason || null }),
  };
}

/**
 * @param {Session} session
 * @param {Order} order
 * @param {() => void} obeyed
 */
export function confirmOrder(session, order, obeyed) {
  const dialog = byId("order", "dialog");
  const form = byId("order-form", "form");
  const confirm = byId("order-confirm", "button");
  const name = playerName(session);
  const reason = make("input", { name: "reason", maxlength: "255", autocomplete: "off" });

  byId("order-title").replaceChildren(`${order.verb} `, make("bdi", {}, name), "?");
  setText(byId("order-effect"), order.effect);
  setText(byId("order-warning"), order.warning ?? "");
  byId("order-warning").hidden = !order.warning;
  byId("order-fields").replaceChildren(...order.fields,
    make("label", { class: "field" }, "Reason (optional)", reason));
  setText(byId("order-error"), "");
  setText(confirm, order.verb);
  confirm.className = order.dangerous ? "danger" : "primary";
  confirm.disabled = false;

  byId("order-cancel").onclick = () => dialog.close();
  // A key that is still held from opening the dialog must not also confirm it.
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const values =
      Object.fromEntries([...new FormData(form)].map(([key, value]) => [key, `${value}`]));
    // By the time of the answer, the dialog may be closed or hold another order.
    const isShown = () => dialog.open && reason.isConnected;
    confirm.disabled = true;
    try {
      await order.send(values);
      if (isShown()) dialog.close();
      toast(`${order.done} ${name}.`);
      obeyed();
    } catch (error) {
      if (!isShown()) toast(`${order.verb} failed: ${messageOf(error)}`);
      else setText(byId("order-error"), messageOf(error));
      if (isShown()) confirm.disabled = false;
    }
  };
  dialog.showModal();
  reason.focus();
}
