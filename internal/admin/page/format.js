export const unknown = "–";

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
export const rate = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

/** @param {string} word */
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; n >= 1024 && unit < units.length - 1; unit++) n /= 1024;
  return `${rate(n)} ${units[unit]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.9995) return `${rate(Math.max(seconds, 0) * 1000)} ms`;
  if (seconds < 59.5) return `${rate(seconds)} s`;
  const s = Math.round(seconds);
  /** @type {(n: number, per: number, large: string, small: string) => string} */
  const pair = (n, per, large, small) => `${Math.floor(n / per)} ${large}${n % per ? ` ${n % per} ${small}` : ""}`;
  if (s < 3600) return pair(s, 60, "min", "s");
  if (s < 86400) return pair(Math.floor(s / 60), 60, "h", "min");
  return pair(Math.floor(s / 3600), 24, "d", "h");
}

/**
 * clock gives the reader's local time, with the date unless that is today.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
}
