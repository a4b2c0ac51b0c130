// Formats numbers for the viewer.

export function signed(number) {
  const size = Math.abs(number);
  const digits = size.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : size >= 0.1 || size === 0 ? 2 : 3);
  return Number(digits) === 0 ? digits : `${number < 0 ? "−" : "+"}${digits}`;
}

export function percent(chance) {
  return chance < 0.005 ? "<1%" : `${Math.round(chance * 100)}%`;
}

/** "1:07.3" */
export function clock(seconds) {
  const tenths = Math.floor(Math.abs(seconds) * 10 + 1e-3);
  return `${seconds < 0 ? "−" : ""}${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
