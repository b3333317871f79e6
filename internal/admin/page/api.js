/** @import { Error as ErrorDocument } from "openapi" */
/** @import { Answer, Body, Route } from "routes" */

// The token lasts as long as the tab. Environments behind one proxy each keep their own.
const tokenKey = `binlogd token ${location.pathname}`;

let token = "";
try {
  token = sessionStorage.getItem(tokenKey) ?? "";
} catch {
  // Storage is blocked, so the token lasts until a reload.
}

export const hasToken = () => token !== "";

/** @param {string} value */
export function setToken(value) {
  token = value;
  try {
    sessionStorage.setItem(tokenKey, value);
  } catch {
    // As above.
  }
}

// Refusal is an error that the replica itself gave. field names the part of the order that is wrong, if one is.
export class Refusal extends Error {
  /**
   * @param {number} code
   * @param {string} message
   * @param {string} [field]
   */
  constructor(code, message, field) {
    super(message);
    this.code = code;
    this.field = field;
  }
}

/** @param {unknown} thrown */
export const asError = (thrown) => thrown instanceof Error ? thrown : new Error(String(thrown));

/**
 * call reads a route, or sends order to it. signal calls it off, and reviver is as for JSON.parse.
 * @template {Route} R
 * @param {R} route
 * @param {number} timeoutSeconds
 * @param {Body<R>} [order]
 * @param {"GET" | "POST" | "DELETE"} [method]
 * @param {{signal?: AbortSignal, reviver?: (key: string, value: unknown) => unknown}} [options]
 * @returns {Promise<Answer<R>>}
 */
export async function call(route, timeoutSeconds, order, method = order ? "POST" : "GET", { signal, reviver } = {}) {
  /** @type {Record<string, string>} */
  const headers = { "Content-Type": "application/json" };
  // A header's value is bytes, one to a character.
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const timeout = AbortSignal.timeout(timeoutSeconds * 1000);
  /** @type {Response} */
  let response;
  /** @type {unknown} */
  let body;
  try {
    response = await fetch(`v1/${route}`, {
      method,
      body: order && JSON.stringify(order),
      headers,
      redirect: "error", // it would turn an order into a read, which could pass for success
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    if (response.headers.has("Binlogd-Api")) body = JSON.parse(await response.text(), reviver);
  } catch (error) {
    throw new Error(asError(error).name === "TimeoutError" ? `No answer came within ${timeoutSeconds} s.` : "The connection failed.");
  }
  if (!body) throw new Error(`Something other than binlogd answered, with HTTP ${response.status}.`);
  if (response.ok) return /** @type {Answer<R>} */ (body);
  const { error, field } = /** @type {ErrorDocument} */ (body);
  throw new Refusal(response.status, error, field);
}
