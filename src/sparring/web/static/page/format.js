// Formats numbers and names for the dashboard.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const COMPACT_EXACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 7 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const whole = (value) => WHOLE.format(Math.round(value) || 0);
export const compact = (value) => COMPACT.format(value);
export const percent = (value) => `${Math.round(100 * value)}%`;
export const spaced = (name) => name.replaceAll("_", " ");
export const count = (amount, one, many = `${one}s`) => `${whole(amount)} ${amount === 1 ? one : many}`;

export function figure(value, digits = 3) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return (+value.toPrecision(digits)).toExponential();
  return size >= 1000 ? whole(value) : `${+value.toPrecision(digits)}`;
}

/** Ticks are round already, so they keep the digits that tell them apart. */
export function tick(value) {
  return Math.abs(value) >= 1e4 && Math.abs(value) < 1e15 ? COMPACT_EXACT.format(value) : figure(value, 6);
}

/** "1h 5m": the largest units, as many as `most`. */
export function duration(seconds, most = 2) {
  if (seconds < 10) return `${+seconds.toFixed(1)}s`;
  const all = Math.round(seconds);
  const parts = [
    [all / 86400, "d"],
    [(all / 3600) % 24, "h"],
    [(all / 60) % 60, "m"],
    [all % 60, "s"],
  ];
  const first = parts.findIndex(([amount]) => amount >= 1);
  const shown = parts.slice(first, first + most).filter(([amount]) => amount >= 1);
  return shown.map(([amount, unit]) => `${Math.floor(amount)}${unit}`).join(" ");
}

export function moment(unixSeconds) {
  return new Date(1000 * unixSeconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
