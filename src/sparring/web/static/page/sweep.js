// The page of a sweep: a table of results, and a band for each combination in each chart.

import { fill, h } from "../dom.js";
import { showCharts, swatch } from "./chart.js";
import { count, figure } from "./format.js";

const POLL_MS = 3000;
const COLORS = 8;
const $ = (id) => document.getElementById(id);
const colorOf = (trial) => `series-${trial % COLORS}`;
const hidden = new Set(); // trials
let [sweep, text, zoom] = [null, "", null];

function row(trial, number) {
  const toggle = () => (hidden.delete(number) || hidden.add(number), renderCharts());
  const box = h("input", { type: "checkbox", checked: !hidden.has(number), onchange: toggle });
  const errors = [...new Set(Object.values(trial.errors))].map((error) => `failed: ${error}`);
  const cells = [
    trial.mean == null ? "" : figure(trial.mean, 4),
    trial.mean == null ? "" : `${figure(trial.low, 4)} to ${figure(trial.high, 4)}`,
    Object.keys(trial.seeds).length,
    [trial.within_noise === false && "worse than the best", ...errors].filter(Boolean).join("; "),
  ];
  const name = h("td", {}, h("label", {}, box, " ", swatch(colorOf(number)), " ", trial.label));
  return h("tr", {}, name, cells.map((cell) => h("td", {}, `${cell}`)));
}

function renderCharts() {
  const end = Math.max(1, ...sweep.charts.flatMap(({ lines }) => lines.map(({ x }) => x.at(-1))));
  const zoomTo = (span) => ((zoom = span), renderCharts());
  const styled = (line) => ({
    ...line,
    label: sweep.trials[line.trial].label,
    color: colorOf(line.trial),
    dashed: Math.floor(line.trial / COLORS) % 2 === 1,
  });
  const specs = sweep.charts.map(({ name, lines }) => ({
    key: name,
    title: name,
    lines: () => lines.filter(({ trial }) => !hidden.has(trial)).map(styled),
  }));
  showCharts($("bands"), specs, { axis: "steps", span: zoom ?? [0, end], smooth: false, isOverlay: true, zoomTo });
}

function render() {
  document.title = `${sweep.title} · sparring`;
  $("title").textContent = sweep.title;
  const head = ["Settings", sweep.measure, "95% interval", "Seeds", ""].map((name) => h("th", {}, name));
  fill(
    $("results"),
    h("p", { class: "headline" }, sweep.conclusion),
    sweep.unfinished > 0 && h("p", { class: "muted" }, `${count(sweep.unfinished, "run")} unfinished`),
    h("div", { class: "scroll" }, h("table", { class: "figures" }, h("tr", {}, head), sweep.trials.map(row))),
  );
  renderCharts();
}

async function poll() {
  try {
    const response = await fetch("/api/sweep");
    const received = await response.text();
    if (!response.ok) throw new Error(JSON.parse(received).error);
    $("offline").hidden = true;
    if (received !== text) {
      [text, sweep] = [received, JSON.parse(received)];
      render();
    }
  } catch (error) {
    fill($("offline"), `This may be out of date: ${error.message}`).hidden = false;
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("themechange", () => sweep && renderCharts());
poll();
