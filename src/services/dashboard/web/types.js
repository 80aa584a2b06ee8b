// The parts of the admin API's answers that the page reads. docs/openapi.yaml has them whole.

/** @typedef {"up" | "down"} Direction */
/** @typedef {{up: string, down: string}} Link */

/**
 * @typedef {object} Route
 * @property {string} name
 * @property {string} listen
 * @property {string | null} server
 * @property {{health: "unknown" | "up" | "down", draining: boolean,
 *             state: "running" | "waiting", waiting_for: string | null,
 *             flood: {active: boolean},
 *             link: Link, abilities: string[], backends: Backend[],
 *             links: ({name: string} & Record<Direction, {asked: {spec: string}}>)[],
 *             listing: {state: string, reason: string | null}}} status
 */

/**
 * @typedef {object} Backend
 * @property {string} server
 * @property {"unknown" | "up" | "down"} health
 * @property {boolean} in_use
 * @property {boolean} held_back
 */

/**
 * @typedef {object} Session
 * @property {number} id
 * @property {string} route
 * @property {string} client
 * @property {string} source
 * @property {string} server
 * @property {string} protocol
 * @property {string[]} abilities
 * @property {string | null} name
 * @property {boolean} passing
 * @property {boolean} offloaded
 * @property {number} age_s
 * @property {Record<Direction, {received: number}>} counts
 * @property {Record<Direction, number>} drops
 * @property {Link & {own: boolean, name?: string}} link
 */

/**
 * @typedef {object} Sanction
 * @property {number} id
 * @property {"ban" | "mute"} kind
 * @property {string} ip
 * @property {string | null} route
 * @property {string} reason
 * @property {string} by
 * @property {string[]} names
 * @property {string | null} until
 */

/**
 * @typedef {object} HistoryEntry
 * @property {string} id
 * @property {string} at
 * @property {string} action
 * @property {string | null} ip
 * @property {string[]} names
 * @property {number} count
 * @property {string | null} until
 * @property {string} instance
 * @property {string | null} route
 * @property {string | null} destination
 * @property {string} reason
 * @property {string} by
 */

/** @typedef {{name: string, message: string, action: string, hits: number}} Rule */
/** @typedef {{name: string, spec: string}} Preset */

/**
 * @typedef {object} Traffic
 * @property {number} forwarded
 * @property {number} forwarded_bytes
 * @property {Record<string, number>} drops
 * @property {{count: number, mean: number}} delay_ms
 */

/** @typedef {{time: number, uptime_s: number} & Record<Direction, Traffic>} Stats */

/**
 * @typedef {object} Event
 * @property {string} event
 * @property {number} time
 * @property {string} [route]
 * @property {number} [session]
 * @property {string} [client]
 * @property {string} [name]
 * @property {string} [reason]
 * @property {string} [destination]
 * @property {string} [server]
 * @property {string} [health]
 * @property {Sanction} [sanction]
 * @property {number} [count]
 * @property {string} [message]
 * @property {string} [direction]
 * @property {number} [bytes]
 * @property {boolean} [resent]
 * @property {string[]} [fate]
 * @property {string} [drop]
 * @property {boolean} [withheld]
 * @property {number} [delay_ms]
 */

/** @type {readonly Direction[]} */
export const DIRECTIONS = ["up", "down"];
