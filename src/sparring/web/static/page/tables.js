// The contributors and the config.

import { fill, h } from "../dom.js";
import { swatch } from "./chart.js";
import { colorOf } from "./specs.js";
import { count, figure, moment, percent, whole } from "./format.js";

const MAX_CONTRIBUTORS = 200;

const row = (tag, cells, attributes) =>
  h(
    "tr",
    attributes,
    cells.map((cell) => h(tag, {}, cell)),
  );
const table = (kind, heads, rows) =>
  h("div", { class: "scroll" }, h("table", { class: kind }, h("thead", {}, row("th", heads)), h("tbody", {}, rows)));

export function showContributors(holder, run, whose) {
  const { workers, status } = run.parts;
  const total = workers.reduce((sum, worker) => sum + (Number(worker.steps) || 0), 0) || 1;
  const columns = [
    ["Name", (worker) => h("bdi", {}, `${worker.name}`)],
    ["Steps", (worker) => whole(worker.steps)],
    ["Share", (worker) => percent(worker.steps / total)],
    status.training && ["Steps/s", (worker) => whole(worker.steps_per_s)],
    ["Lag", (worker) => figure(Number(worker.lag), 2)],
    ["Rejected", (worker) => whole(worker.rejected)],
    ["Last seen", (worker) => moment(worker.last_seen)],
    workers.some((worker) => worker.last_error) && ["Last error", (worker) => `${worker.last_error ?? ""}`],
  ].filter(Boolean);
  const rows = workers.slice(0, MAX_CONTRIBUTORS).map((worker) =>
    row(
      "td",
      columns.map(([, cell]) => cell(worker)),
    ),
  );
  const more = workers.length - rows.length;
  const unknown = status.damaged.includes("status") ? "Unknown, as status.json cannot be read." : "Nobody has played yet.";
  const note = workers.length ? "Who played the steps. Lag is in updates." : unknown;
  const scrolled = holder.querySelector(".scroll")?.scrollLeft ?? 0;
  fill(
    holder,
    h("h4", {}, `Contributors${whose}`),
    h("p", { class: "note" }, note, more > 0 && ` ${count(more, "smaller one")} not listed.`),
    rows.length > 0 &&
      table(
        "figures",
        columns.map(([head]) => head),
        rows,
      ),
  );
  if (scrolled) holder.querySelector(".scroll")?.scrollTo(scrolled, 0);
}

function flattened(settings, prefix = "") {
  return Object.entries(settings).flatMap(([key, value]) => {
    const isTable = value && typeof value === "object" && !Array.isArray(value);
    return isTable ? flattened(value, `${prefix}${key}.`) : [[prefix + key, JSON.stringify(value)]];
  });
}

/** With several runs, what differs comes first. */
export function showConfig(holder, runs) {
  const configs = runs.map((run) => new Map(flattened(run.parts.config)));
  const keys = [...new Set(configs.flatMap((config) => [...config.keys()]))];
  const valuesOf = (key) => configs.map((config) => config.get(key) ?? "–");
  const differing = keys.filter((key) => new Set(valuesOf(key)).size > 1);
  const tables = new Map();
  for (const key of keys.filter((key) => !differing.includes(key))) {
    const dot = key.indexOf(".");
    const name = dot < 0 ? "run" : key.slice(0, dot);
    tables.set(name, [...(tables.get(name) ?? []), h("dt", {}, key.slice(dot + 1)), h("dd", {}, valuesOf(key)[0])]);
  }
  const shared = h(
    "div",
    { class: "settings" },
    [...tables].map(([name, entries]) => h("div", {}, h("h4", {}, name), h("dl", {}, entries))),
  );
  if (runs.length === 1) return fill(holder, shared);
  const heads = ["What differs", ...runs.map((run) => [swatch(colorOf(run)), run.name])];
  fill(
    holder,
    differing.length > 0 &&
      table(
        "differences",
        heads,
        differing.map((key) => row("td", [key, ...valuesOf(key)])),
      ),
    h(
      "details",
      { open: !differing.length },
      h("summary", {}, `${count(keys.length - differing.length, "setting")} in common`),
      shared,
    ),
  );
}
