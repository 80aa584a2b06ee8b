// Where the operator is on the page. It lives in the address, so that reload and Back work.

/** @import { Session } from "./types.js" */

/**
 * @typedef {object} Place Whatever is not chosen is empty.
 * @property {string} route
 * @property {string} view "history" or "rules"; empty for the players.
 * @property {string} player A playerKey().
 */

/** @type {Readonly<Place>} */
export const HOME = { route: "", view: "", player: "" };

const VIEWS = ["history", "rules"];

/**
 * Ids start over with each start of midlane, so an old link's id alone would name a stranger. The
 * player's address settles it, as a checksum that keeps it out of the browser's history.
 * @param {Session} session
 */
export function playerKey({ id, client }) {
  let sum = 0;
  for (const character of client) sum = (sum * 131 + character.charCodeAt(0)) % 1_679_609;
  return `${id}-${sum.toString(36)}`;
}

/** @returns {Place} */
export function placeInAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const view = fields.get("view") ?? "";
  return {
    route: fields.get("route") ?? "",
    view: VIEWS.includes(view) ? view : "",
    player: fields.get("player") ?? "",
  };
}

/**
 * @param {Place} place
 * @param {"pushState" | "replaceState"} how The first makes a step that Back undoes.
 */
export function putInAddress(place, how) {
  const fields = String(new URLSearchParams(Object.entries(place).filter(([, value]) => value)));
  const hash = fields && `#${fields}`;
  if (hash !== location.hash) history[how](null, "", location.pathname + location.search + hash);
}
