// What uPlot is given: the layers that a chart's lines become, and its axes and guides.

import { themeColor } from "../dom.js";
import { smoothed } from "./lines.js";
import { duration, tick } from "./format.js";

const MINUTE = [1, 2, 5, 10, 15, 30];
const TIME_TICKS = [0.1, 0.2, 0.5, ...MINUTE, ...MINUTE.map((n) => 60 * n), ...[1, 2, 3, 6, 12].map((n) => 3600 * n)];
TIME_TICKS.push(...[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000].map((n) => 86400 * n));
const DOTS_UP_TO_POINTS = 80;
const SMOOTH_BANDS_FROM_POINTS = 200; // a few measured points, each with its interval, read best as they are
const FONT = "11px system-ui, sans-serif";

/** Each layer is {x, y, series}, in the order of drawing. A layer with `under` fills the band down to the next. */
export function layersOf(lines, { stacked, smooth }) {
  return stacked ? stackedLayers(lines, smooth) : lines.flatMap((line) => lineLayers(line, smooth));
}

/** Doubtful points are left out, as they are from the line, and so are a sample's extremes. */
function trendOf({ y, doubtful, extreme }) {
  const skipped = doubtful ?? extreme;
  if (!skipped) return smoothed(y);
  const means = smoothed(y.filter((_, place) => !skipped[place]));
  let next = 0;
  return means && y.map((_, place) => (skipped[place] ? null : means[next++]));
}

function lineLayers(line, smooth) {
  const color = themeColor(line.color);
  const layer = (role, y, series, more) => ({
    x: line.x,
    y,
    series: { label: `${line.label}${role}`, ...series },
    ...more,
  });
  const trend = smooth && (!line.low || line.x.length > SMOOTH_BANDS_FROM_POINTS) && trendOf(line);
  const dots = { show: !trend && line.x.length <= DOTS_UP_TO_POINTS, size: 4, width: 0, fill: color };
  const solid = {
    stroke: color,
    width: line.x.length > 300 && !trend ? 1.2 : 2,
    dash: line.dashed ? [7, 4] : undefined,
  };
  const edge = { width: 0, points: { show: false } };
  const rings = {
    paths: () => null,
    points: { show: true, size: 5, width: 1, stroke: `${color}aa`, fill: themeColor("card") },
  };
  const only = (values, doubtful) =>
    line.doubtful ? values.map((y, place) => (line.doubtful[place] === doubtful ? y : null)) : values;
  return [
    line.low && layer(" (high)", only(line.high, false), edge, { under: `${color}22` }),
    line.low && layer(" (low)", only(line.low, false), edge),
    line.doubtful && layer(" (doubtful)", only(line.y, true), rings),
    layer("", only(line.y, false), { ...(trend ? { stroke: `${color}45`, width: 1 } : solid), points: dots }),
    trend && layer(" (smoothed)", trend, { ...solid, points: { show: false } }),
  ].filter(Boolean);
}

/** The lines share their x. Each area reaches down to 0, and the lower ones are painted over it. */
function stackedLayers(lines, smooth) {
  let sums = lines[0]?.y.map(() => 0);
  const layers = lines.map((line) => {
    sums = ((smooth && smoothed(line.y)) || line.y).map((value, place) => value + sums[place]);
    const series = { label: line.label, width: 0, fill: themeColor(line.color), points: { show: false } };
    return { x: line.x, y: sums, series };
  });
  return layers.reverse();
}

export function axesFor(axis, format) {
  const common = { stroke: themeColor("muted"), font: FONT, ticks: { show: false }, gap: 5 };
  const x = axis === "steps" ? { values: (_, ticks) => ticks.map(tick) } : timeAxis();
  const widest = (_, labels) => 10 + 6.5 * Math.max(3, ...(labels ?? []).map((label) => label.length));
  const grid = { stroke: themeColor("grid"), width: 1 };
  return [
    { ...common, ...x, size: 24, space: 68, grid: { show: false } },
    { ...common, values: (_, ticks) => ticks.map(format ?? tick), size: widest, space: 28, grid },
  ];
}

const timeAxis = () => ({ incrs: TIME_TICKS, values: (_, ticks) => ticks.map((seconds) => duration(seconds, 4)) });

export function yRange({ range, floor = -Infinity, reaches = [] }, guides, low, high) {
  if (range) return range;
  const values = [low, high, ...reaches, ...guides.map((guide) => guide.y)].filter((value) => value != null);
  const [least, most] = values.length ? [Math.max(floor, Math.min(...values)), Math.max(floor, ...values)] : [0, 1];
  // uPlot cannot place ticks between values that differ by rounding alone.
  const margin =
    most - least > 1e-9 * Math.max(1e-9, Math.abs(most)) ? 0.06 * (most - least) : 0.1 * Math.abs(most) || 1;
  return [least === 0 ? 0 : least - margin, most + margin];
}

/** An upright line at each mark, which is {x, color}. */
export function drawMarks(plot, marks) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([2 * devicePixelRatio, 3 * devicePixelRatio]);
  for (const mark of marks) {
    const x = Math.round(plot.valToPos(mark.x, "x", true)) + 0.5;
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.strokeStyle = themeColor(mark.color);
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
  }
  ctx.restore();
}

/** Dashed levels with a name, such as a bot's rating. A name that would cover another is left out. */
export function drawGuides(plot, guides) {
  if (!guides.length) return;
  const { ctx, bbox } = plot;
  const scale = devicePixelRatio;
  const [color, named] = [themeColor("muted"), []];
  ctx.save();
  Object.assign(ctx, { strokeStyle: color, fillStyle: color, lineWidth: scale });
  Object.assign(ctx, { font: FONT.replace("11", 11 * scale), textAlign: "right", textBaseline: "bottom" });
  ctx.setLineDash([3 * scale, 4 * scale]);
  for (const guide of guides) {
    const y = Math.round(plot.valToPos(guide.y, "y", true)) + 0.5;
    ctx.beginPath();
    ctx.moveTo(bbox.left, y);
    ctx.lineTo(bbox.left + bbox.width, y);
    ctx.stroke();
    if (named.some((other) => Math.abs(other - y) < 13 * scale)) continue;
    named.push(y);
    ctx.fillText(guide.label, bbox.left + bbox.width - 18 * scale, y - 2 * scale);
  }
  ctx.restore();
}
