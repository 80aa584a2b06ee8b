// Kick, ban, mute and move: what each asks for, what will happen and to whom, and what is sent.

import { change } from "./api.js";
import { make } from "./dom.js";
import { count, ipOf, visible } from "./format.js";
import { lift, reinstate, sanctionsOn, termOf } from "./terms.js";

/** @import { Route, Sanction, Session } from "./types.js" */

const DURATIONS = [["10", "10 minutes"], ["60", "1 hour"], ["1440", "1 day"], ["10080", "1 week"],
  ["0", "Until lifted"]];

/**
 * @typedef {object} Review
 * @property {string} effect
 * @property {string[]} [warnings]
 * @property {string} [consent] The title of a box that must be ticked first.
 */

/**
 * @typedef {object} Order
 * @property {string} verb
 * @property {string} done
 * @property {boolean} [dangerous]
 * @property {HTMLElement[]} fields
 * @property {Promise<void>} [ready] Settles once the review knows all that it will.
 * @property {(values: Record<string, string>) => Review} review
 * @property {(values: Record<string, string>) => Promise<unknown>} send
 * @property {(answer: any) => Promise<string>} [undo] Says what it did.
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
 * The API also moves players to a raw route, but nothing says that their game is behind one.
 * @param {Session} session
 * @param {Route[]} routes
 */
export function destinationsFor(session, routes) {
  return routes.filter(({ name, status }) => name !== session.route &&
    !status.draining && ["destination", "move"].every((each) => status.abilities.includes(each)));
}

/**
 * @param {Session} session
 * @returns {Order}
 */
export function kickOrder(session) {
  return {
    verb: "Kick",
    done: "Kicked",
    review: () => ({
      effect: session.abilities.includes("disconnect")
        ? "They are disconnected and shown the reason. They can join again at once."
        : "Their session ends, but their next packet can open a new one. A ban keeps them out.",
    }),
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
    review: () => ({
      effect: "Their game is redirected once the other server has answered. " +
        "A client before DDNet 17.2 is only told where to connect.",
    }),
    fields: [choiceField("To", "destination", destinationsFor(session, routes).map(
      ({ name, status }) => [name, status.health === "down" ? `${name} (down)` : name]))],
    send: ({ destination, reason }) =>
      change("POST", `v1/sessions/${session.id}/move`, { destination, reason: reason || null }),
  };
}

/**
 * @param {Sanction & {replaced?: Sanction}} made
 * @returns {Promise<string>}
 */
async function takeBack(made) {
  const what = `${made.kind} on ${made.ip}`;
  if (made.replaced && await reinstate(made.replaced)) return `The earlier ${what} is back.`;
  await lift(made);
  return `Lifted the ${what}.`;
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
    id !== session.id && !passing && ipOf(client) === ip);
  const done = kind === "ban" ? "banned" : "muted";
  /** @type {Sanction[]} */
  let standing = [];
  return {
    verb: kind === "ban" ? "Ban" : "Mute",
    done: kind === "ban" ? "Banned" : "Muted",
    dangerous: kind === "ban",
    fields: [
      choiceField("For", "minutes", DURATIONS),
      choiceField("On", "route", [["", "Every route"], [session.route, `Only ${session.route}`]]),
    ],
    // If this cannot be read, Undo still brings back what the order replaces.
    ready: sanctionsOn(ip).then((all) => {
      standing = all.filter((sanction) => sanction.kind === kind);
    }, () => {}),
    review({ route }) {
      const where = route || "any route";
      const hit = others.filter((other) => !route || other.route === route).length;
      const replaced = standing.find((each) => each.ip === ip && (each.route ?? "") === route);
      const known =
        replaced ?? standing.find((each) => !each.route || each.route === session.route);
      return {
        effect: kind === "ban" ? `Everyone at ${ip} on ${where} is disconnected and kept out.`
          : `Nobody at ${ip} can chat on ${where}. They keep playing.`,
        warnings: [
          hit ? `${count(hit)} other ${hit === 1 ? "player has" : "players have"} this address too.`
            : "",
          known ? visible(`${known.ip} is already ${done}: ${termOf(known)}.`) : "",
        ],
        consent: replaced && `Replace that ${kind} with this one`,
      };
    },
    send: ({ minutes, route, reason }) => change("POST", "v1/sanctions",
      { kind, ip, minutes: Number(minutes), route: route || null, reason: reason || null }),
    undo: takeBack,
  };
}
