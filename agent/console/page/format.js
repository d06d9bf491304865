// Display formatting. Amounts arrive as decimal strings and are converted to floats only for drawing and rounding.
// A converted value is never sent back to the server.

/**
 * Formats `value` with at most two decimals from 100 upwards, and with four significant digits below 100.
 * @param {string | number | null | undefined} value
 */
export function formatAmount(value) {
  if (value === null || value === undefined) return "unknown";
  const number = Number(value);
  const precision = Math.abs(number) >= 100 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 4 };
  return number.toLocaleString("en-US", precision);
}

/**
 * Formats `value` with exactly two decimals. A magnitude below 1 is formatted by `formatAmount`.
 * @param {string | number | null | undefined} value
 */
export function formatMoney(value) {
  return Math.abs(Number(value)) >= 1
    ? Number(value).toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 })
    : formatAmount(value);
}

/**
 * Formats `fraction` as a percentage, such as "12.5%" for 0.125.
 * @param {string | number | null} fraction
 * @param {{signDisplay?: "auto" | "exceptZero"}} [options]
 */
export function formatPercent(fraction, { signDisplay = "auto" } = {}) {
  if (fraction === null) return "unknown";
  return Number(fraction).toLocaleString("en-US", { style: "percent", maximumFractionDigits: 2, signDisplay });
}

/**
 * Formats a duration in at most two units, such as "3h 20m". A negative duration is "0s".
 * @param {number} seconds
 */
export function formatDuration(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  if (hours >= 1) return `${hours}h ${minutes % 60}m`;
  return minutes >= 1 ? `${minutes}m` : `${Math.max(seconds, 0)}s`;
}

/**
 * Formats `timestamp` in the browser's locale and time zone.
 * @param {string | number} timestamp An RFC 3339 string, or Unix time in seconds.
 */
export function formatTimestamp(timestamp) {
  return new Date(typeof timestamp === "number" ? timestamp * 1000 : timestamp).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

/**
 * Abbreviates `address` to its first and last four hexadecimal digits.
 * @param {string} address
 */
export function abbreviateAddress(address) {
  return `${address.slice(0, 6)}…${address.slice(-4)}`;
}

/**
 * Converts the first character of `text` to upper case.
 * @param {string} text
 */
export function capitalizeText(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Returns the message of `error`, which may be a plain object: wallets do not throw `Error` instances.
 * @param {unknown} error
 */
export function getErrorMessage(error) {
  return String(/** @type {{message?: string}} */ (error)?.message ?? error);
}
