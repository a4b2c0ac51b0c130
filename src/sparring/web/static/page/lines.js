// From columns to the points of a line. A line is {x, y} and maybe more arrays of that length: low, high, names,
// doubtful, for points with too few matches to be joined to the others, and extreme, for those added to a sample.

const SMOOTH_FROM_POINTS = 40;
const ARRAYS = ["x", "y", "low", "high", "names", "doubtful", "extreme"];

function picked(line, pick) {
  return { ...line, ...Object.fromEntries(ARRAYS.filter((key) => line[key]).map((key) => [key, pick(line[key])])) };
}

/** Keeps the points that have both an x and a y. */
export function present(line) {
  const places = [];
  line.x?.forEach((x, place) => x != null && line.y?.[place] != null && places.push(place));
  return picked({ ...line, x: line.x ?? [], y: line.y ?? [] }, (values) => places.map((place) => values[place]));
}

/** `extremes` are [x, y]. They are marked, so that they do not pull the smoothed line. */
export function withExtremes({ x, y }, extremes) {
  const known = new Set(x.map((at, place) => `${at} ${y[place]}`));
  const added = extremes.filter(([at, value]) => at != null && !known.has(`${at} ${value}`));
  const points = [...x.map((at, place) => [at, y[place], false]), ...added.map((point) => [...point, true])];
  points.sort((first, second) => first[0] - second[0]);
  return Object.fromEntries(["x", "y", "extreme"].map((key, part) => [key, points.map((point) => point[part])]));
}

/** Keeps the points in a range and one more at each end, so that the line reaches the edges. */
export function within(line, [low, high]) {
  const [start, stop] = [Math.max(0, placeOf(line.x, low) - 1), line.x.findLastIndex((x) => x <= high) + 2];
  return picked(line, (values) => values.slice(start, stop));
}

/** The first index whose value is at least `wanted`. */
function placeOf(sorted, wanted) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function nearest(sorted, wanted) {
  const place = Math.min(placeOf(sorted, wanted), sorted.length - 1);
  return place > 0 && wanted - sorted[place - 1] < sorted[place] - wanted ? place - 1 : place;
}

export function interpolate({ x, y }, wanted) {
  const place = placeOf(x, wanted);
  if (place === x.length) return y.at(-1) ?? 0;
  const [x0, y0] = place ? [x[place - 1], y[place - 1]] : [0, 0];
  return x[place] === x0 ? y[place] : y0 + ((y[place] - y0) * (wanted - x0)) / (x[place] - x0);
}

/** A centred running mean over a thirtieth of the points, or null if they are too few to need one. */
export function smoothed(values) {
  if (values.length < SMOOTH_FROM_POINTS) return null;
  const sums = [0];
  values.forEach((value, place) => sums.push(sums[place] + value));
  return values.map((_, place) => {
    const reach = Math.min(place, Math.ceil(values.length / 60));
    const [start, stop] = [place - reach, Math.min(values.length, place + reach + 1)];
    return (sums[stop] - sums[start]) / (stop - start);
  });
}

/** The mean over the last tenth of x, where the points may lie closer than elsewhere. */
export function recentMean({ x, y }) {
  const recent = y.slice(placeOf(x, x.at(-1) - 0.1 * (x.at(-1) - x[0])));
  return recent.reduce((sum, value) => sum + value, 0) / (recent.length || 1);
}
