// The dashboard's page: the chosen runs, axis and zoom, and the rendering of each part.

import { fill, h } from "../dom.js";
import { showCharts } from "./chart.js";
import { follow } from "./feed.js";
import { Matrix } from "./matrix.js";
import { Replays } from "./replays.js";
import { colorOf, metricSpecs, ratingSpecs, scoreSpecs, speedSpecs } from "./specs.js";
import { rewardBars, samplingText, showSummary, showWarnings } from "./summary.js";
import { showConfig, showContributors } from "./tables.js";

const GROUPS = {
  rewards: [
    "Reward by term",
    "The mean weighted reward for a step. In self-play, reward alone does not show strength.",
  ],
  game: ["Game stats", "The game's own statistics, averaged over finished matches."],
  learning: ["Learning", "Means over the updates of each row."],
  play: ["", ""],
};

const $ = (id) => document.getElementById(id);
const [matrix, replays] = [new Matrix($("matrix")), new Replays($("replays"))];
const picker = h("select", {
  id: "chosen",
  "aria-label": "The run whose matrix, replays and contributors are shown",
  onchange: render,
});
const bars = h("figure", { class: "card pays" });
let runs = [];
let zoom = null; // {low, high} on the x axis; without a high it follows the run

for (const [name, [title, note]] of Object.entries(GROUPS)) {
  const heading = title && [h("h3", {}, title), h("p", { class: "muted" }, note)];
  fill($(name), heading, h("div", { class: "charts" }, name === "rewards" && bars), h("p", { class: "note zeros" }));
}

const shownRuns = () => runs.filter((run) => run.shown);

function endOfAxis() {
  const axis = $("axis").value;
  const rated = (run) => (axis === "steps" ? run.parts.league.map((league) => league.versions.steps.at(-1) ?? 0) : []);
  return Math.max(1, ...shownRuns().flatMap((run) => [run.whole.last(axis) ?? 0, ...rated(run)]));
}

/** The changes that were made while the run trained. */
function marksOf(run, axis, isOverlay) {
  const { changes } = run.parts.status;
  return (Array.isArray(changes) ? changes : []).map((change) => ({
    x: change?.[axis],
    color: isOverlay ? colorOf(run) : "muted",
    label: Object.entries(change?.settings ?? {})
      .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
      .join(" "),
  }));
}

async function setZoom(wanted, stretch) {
  zoom = wanted;
  $("stretch").value = stretch;
  await Promise.allSettled(runs.map((run) => run.lookAt($("axis").value, zoom)));
  render();
}

function zoomTo(span) {
  if (!span) setZoom(null, "1");
  else if (span[1] - span[0] > 1) setZoom({ low: span[0], high: span[1] }, "zoomed");
}

function toggle(run, event) {
  if (run.shown && shownRuns().length === 1) return event.preventDefault();
  run.shown = !run.shown;
  render();
}

/** Leaves an element alone, with any text that is selected in it, until what it shows has changed. */
function update(id, dependsOn, show) {
  const [element, key] = [$(id), JSON.stringify(dependsOn)];
  if (element.shows !== key) show(element);
  element.shows = key;
}

function render() {
  if (!runs.length) return;
  const [shown, axis, isOverlay] = [shownRuns(), $("axis").value, runs.length > 1];
  const chosen = shown.find((run) => `${run.place}` === picker.value) ?? shown[0];
  const whose = isOverlay ? ` in ${chosen.name}` : "";
  const digests = (...parts) => shown.map((run) => [run.place, ...parts.map((part) => run.digests[part])]);
  const end = zoom?.high ?? endOfAxis();
  const span = [zoom && zoom.low < end ? zoom.low : 0, end];
  const marks = shown.flatMap((run) => marksOf(run, axis, isOverlay));
  const view = { axis, span, smooth: $("smooth").checked, marks, isOverlay, zoomTo };

  if (isOverlay) {
    if (!picker.isConnected) $("axis").before(picker);
    update("chosen", digests(), () =>
      fill(
        picker,
        shown.map((run) => h("option", { value: run.place, selected: run === chosen }, `Focus: ${run.name}`)),
      ),
    );
  }
  showSummary($("summary"), runs, toggle);
  update("warnings", digests("warnings", "problems"), (holder) => showWarnings(holder, shown, isOverlay));
  const [rating, ...otherModes] = ratingSpecs(shown, chosen, axis);
  showCharts($("rating"), rating ? [rating] : [], view);
  $("rating").parentElement.hidden = !rating;
  showCharts($("scores"), [...scoreSpecs(shown, axis), ...otherModes], view);
  matrix.show(chosen, whose);

  $("sampling").textContent = samplingText(shown);
  for (const [name, { specs, zeros }] of Object.entries(metricSpecs(shown, axis))) {
    showCharts($(name).querySelector(".charts"), specs, view, name === "rewards" ? 1 : 0);
    $(name).querySelector(".zeros").textContent = zeros.length ? `0 in every row shown: ${zeros.join(", ")}.` : "";
    $(name).hidden = !specs.length && !zeros.length;
  }
  const terms = bars.parentElement.children.length - 1;
  fill(bars, rewardBars(chosen, span, axis, whose)).hidden = terms < 2;
  bars.classList.toggle("tall", terms > 8);
  replays.show(chosen);
  showCharts($("speed"), speedSpecs(shown, chosen, axis), view);
  const { workers, status } = chosen.digests;
  update("contributors", [chosen.place, workers, status], (holder) => showContributors(holder, chosen, whose));
  update("config", digests("config"), (holder) => showConfig(holder, shown));
}

$("axis").onchange = () => zoomTo(null);
$("smooth").onchange = render;
$("stretch").onchange = ({ target: { value } }) =>
  setZoom(value === "1" ? null : { low: (1 - value) * endOfAxis() }, value);
addEventListener("themechange", render);
new ResizeObserver(([{ target }]) =>
  document.documentElement.style.setProperty("--header-height", `${target.offsetHeight}px`),
).observe(document.querySelector("header"));

follow(
  (loaded) => {
    const isFirst = !runs.length;
    if (isFirst) {
      document.title = `${loaded.map((run) => run.name).join(", ")} · sparring`;
      document.querySelector("main").hidden = false;
    }
    runs = loaded;
    render();
    // The browser looked for the section while it was still hidden.
    if (isFirst) requestAnimationFrame(() => $(location.hash.slice(1))?.scrollIntoView());
  },
  (isConnected) => ($("offline").hidden = isConnected),
);
