// The headline of each run, and its warnings.

import { fill, h } from "../dom.js";
import { swatch } from "./chart.js";
import { present, recentMean, within } from "./lines.js";
import { colorOf, opponentsOf } from "./specs.js";
import { compact, duration, figure, percent, spaced, whole } from "./format.js";

const MAX_OPPONENTS = 2;

const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));

export function showSummary(holder, runs, onToggle) {
  holder.className = runs.length > 1 ? "several" : "";
  runs.forEach((run, place) => {
    const card = holder.children[place] ?? holder.appendChild(newCard(run, runs.length > 1 && onToggle));
    const { status, headline, config } = run.parts;
    const text = (selector, value) => {
      const element = card.querySelector(selector);
      if (element.textContent !== value) element.textContent = value;
    };
    card.className = `card summary ${headline.tone} ${status.training ? "training" : ""} ${run.shown ? "" : "off"}`;
    text(".game", [config.game?.name, config.algorithm].filter(Boolean).join(" · "));
    text(".state", status.training ? "training" : "stopped");
    text(".headline", headline.title);
    text(".detail", headline.detail);
    if (card.bestShown !== run.digests.best) showBest(card.querySelector(".best"), run.parts.best);
    card.bestShown = run.digests.best;
    fill(
      card.querySelector("dl"),
      tilesOf(run).map(([name, value]) => h("div", {}, h("dt", { title: name }, name), h("dd", {}, value))),
    );
  });
}

function newCard(run, onToggle) {
  const box = onToggle && h("input", { type: "checkbox", checked: true, onclick: (event) => onToggle(run, event) });
  box?.style?.setProperty("accent-color", `var(--${colorOf(run)})`);
  const name = h("label", { class: "run" }, box, h("bdi", {}, run.name));
  const who = h("div", { class: "who" }, name, h("span", { class: "game muted" }), h("span", { class: "state" }));
  const verdict = h("div", {}, who, h("p", { class: "headline" }), h("p", { class: "detail muted" }));
  return h("div", {}, verdict, h("dl"), h("div", { class: "best" }));
}

function showBest(holder, best) {
  holder.hidden = !best;
  if (!best) return;
  const commands = Object.entries(best.commands).map(([use, command]) => h("p", {}, `${use}: `, h("code", {}, command)));
  const words = best.sentences.map((sentence) => h("p", {}, withCode(sentence)));
  fill(holder, h("div", {}, h("h3", {}, `The best version is ${best.name}`), words), h("div", {}, commands));
}

function tilesOf(run) {
  const { status, league } = run.parts;
  const versions = league[0]?.versions;
  const best = versions?.name.indexOf(status.best) ?? -1;
  const earned = run.whole.last("match/return");
  const latest = (name) => Math.max(run.whole.last(name) ?? 0, Number(status[name]) || 0);
  const speed = status.training ? run.whole.last("speed/steps_per_s") : Number(status.steps_per_s);
  const scores = opponentsOf(run)
    .slice(0, MAX_OPPONENTS)
    .map((name) => {
      const [score, version] = ["score", "version"].map((key) => run.scores.last(`validation/${name}/${key}`));
      return [`${version == null ? "last score" : `v${version}`} vs ${name}`, percent(score)];
    });
  return [
    best >= 0 && [`Elo of ${status.best}, the best`, whole(versions.elo[best])],
    best < 0 && status.best && ["best version", status.best],
    !versions && earned != null && ["return", figure(earned, 3)],
    ...scores,
    ["steps", compact(latest("steps"))],
    ["trained for", duration(latest("seconds"))],
    speed > 0 && ["steps/s", compact(speed)],
  ].filter(Boolean);
}

export function showWarnings(holder, runs, isOverlay) {
  const whose = (run) => isOverlay && h("span", { class: "whose" }, swatch(colorOf(run)), run.name);
  const card = (run, tone, title, ...texts) =>
    h("div", { class: `card warning ${tone}` }, h("h3", {}, title, whose(run)), texts);
  fill(
    holder,
    runs.map((run) => [
      run.parts.problems.map((problem) => card(run, "bad", "Part of the run cannot be read", h("p", {}, withCode(problem)))),
      run.parts.warnings.map(({ title, seen, advice }) =>
        card(run, "warn", title, h("p", {}, seen), h("p", { class: "muted" }, withCode(advice))),
      ),
    ]),
  );
}

export function samplingText(runs) {
  const isCut = runs.some((run) => run.parts.status.damaged.includes("metrics"));
  const cut = isCut ? "metrics.jsonl has lost its later rows. " : "";
  if (!runs.some((run) => run.whole.length)) return cut || "There are no metrics yet. The first come with the first update.";
  const sampled = runs.filter((run) => run.table.sampled);
  const share = (run) =>
    `${whole(run.table.length)} of about ${compact(run.table.rows)} rows${runs.length > 1 ? ` of ${run.name}` : ""}`;
  const isTouch = matchMedia("(pointer: coarse)").matches;
  const hint = isTouch ? "Tap a chart to read it." : "Drag across a chart to zoom in, and double-click to zoom out.";
  if (!sampled.length) return `${cut || "Every row of the metrics is shown. "}${hint}`;
  const spikes = sampled.every((run) => run.table.complete) ? "so are each stretch's extremes" : "spikes are still being sought";
  return `${cut}A sample is shown: ${sampled.map(share).join(", ")}, and ${spikes}. ${hint}`;
}

/** The recent mean of each reward term, as bars from a common zero. */
export function rewardBars(run, span, axis, whose) {
  const names = [...run.table.columns.keys()].filter((name) => name.startsWith("reward/"));
  const shown = (name) => within(present({ x: run.table.columns.get(axis), y: run.table.columns.get(name) }), span);
  const terms = names.map((name) => [spaced(name.slice("reward/".length)), recentMean(shown(name))]);
  const paying = terms.filter(([, value]) => value).sort((first, second) => second[1] - first[1]);
  const [most, least] = [
    Math.max(0, ...paying.map(([, value]) => value)),
    Math.min(0, ...paying.map(([, value]) => value)),
  ];
  const share = (value) => `${(100 * value) / (most - least)}%`;
  const rows = paying.map(([name, value]) => {
    const style = { "margin-left": share(Math.min(0, value) - least), width: share(Math.abs(value)) };
    return [
      h("span", { title: name }, name),
      h("div", {}, h("i", { class: value < 0 ? "loss" : "gain", style })),
      h("span", {}, figure(value, 2)),
    ];
  });
  const caption = h("figcaption", {}, h("h4", {}, `What pays now${whose}`));
  return [
    caption,
    h("p", { class: "note" }, "Over the last tenth of what is shown."),
    h("div", { class: "bars" }, rows),
  ];
}
