// The token lasts as long as the tab. Environments behind one proxy each keep their own.
const tokenKey = `binlogd token ${location.pathname}`;

let token = "";
try {
  token = sessionStorage.getItem(tokenKey) ?? "";
} catch {
  // Storage is blocked, so the token lasts until a reload.
}

export const hasToken = () => token !== "";

export function setToken(value) {
  token = value;
  try {
    sessionStorage.setItem(tokenKey, value);
  } catch {
    // As above.
  }
}

// Refusal is an error that the replica itself gave.
export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

// call reads a route, or posts order to it.
export async function call(route, timeoutSeconds, order) {
  const headers = { "Content-Type": "application/json" };
  // A header's value is bytes, one to a character.
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  let response, body;
  try {
    response = await fetch(`v1/${route}`, {
      method: order ? "POST" : "GET",
      body: order && JSON.stringify(order),
      headers,
      redirect: "error", // it would turn an order into a read, which could pass for success
      signal: AbortSignal.timeout(timeoutSeconds * 1000),
    });
    if (response.headers.has("Binlogd-Api")) body = await response.json();
  } catch (error) {
    throw new Error(error.name === "TimeoutError" ? `No answer came within ${timeoutSeconds} s.` : "The connection failed.");
  }
  if (!body) throw new Error(`Something other than binlogd answered, with HTTP ${response.status}.`);
  if (!response.ok) throw new Refusal(response.status, body.error);
  return body;
}
