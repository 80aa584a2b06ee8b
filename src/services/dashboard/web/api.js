// Calls to the admin API. Paths are relative, so the page also works below a web server's prefix.

import { currentToken } from "./token.js";

const READ_TIMEOUT_MS = 5000;
// A move waits for its destination's server, and a ban for the disk.
const CHANGE_TIMEOUT_MS = 20_000;
const GATEWAY_ERRORS = [502, 504];

class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function statusOf(error) {
  return error instanceof ApiError ? error.status : undefined;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Resolves once a good answer has begun to arrive.
 * @param {string} path
 * @param {RequestInit} options
 */
export async function open(path, options) {
  const token = currentToken();
  if (/[^ -~]/.test(token)) throw new ApiError(401, "a token is printable ASCII");
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "midlane does not answer");
  });
  if (response.ok) return response;
  /** @type {{message?: string} | null} */
  const problem = await response.json().catch(() => null);
  // Without a message, it is a web server's word that midlane has not answered it.
  const unanswered = !problem?.message && GATEWAY_ERRORS.includes(response.status);
  throw new ApiError(unanswered ? 0 : response.status,
    problem?.message ?? `the answer was ${response.status}`);
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function call(path, options) {
  const response = await open(path, options);
  if (response.status === 204) return null;
  return response.json().catch(() => {
    throw new ApiError(0, "midlane's answer broke off");
  });
}

/** @param {string} path */
export function read(path) {
  return call(path, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
}

/**
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {object} [body]
 */
export async function change(method, path, body) {
  const signal = AbortSignal.timeout(CHANGE_TIMEOUT_MS);
  return call(path, { method, signal, body: body && JSON.stringify(body) }).catch((error) => {
    if (statusOf(error) !== 0) throw error;
    throw new ApiError(0, "midlane has not answered. The change may still apply.");
  });
}

/** @param {string} name */
export function routePath(name) {
  return `v1/routes/${encodeURIComponent(name)}`;
}
