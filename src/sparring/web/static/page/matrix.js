// The win-rate matrix. Where versions are pooled, a click opens a group or a pair of groups.

import { fill, h } from "../dom.js";
import { getJson } from "./feed.js";
import { count, percent } from "./format.js";

const CELL_PX = 27;
const LABELS_PX = 90;
const FEW_MATCHES = 10;
const HINT = "The row's score against the column. Blank pairs have not met; faint ones seldom.";

export class Matrix {
  constructor(holder) {
    this.modes = h("select", { "aria-label": "Mode", onchange: () => this.open([]) });
    this.back = h("button", { hidden: true, onclick: () => this.open(this.path.slice(0, -1)) }, "Back");
    this.note = h("p", { class: "note" });
    this.grid = h("div", { class: "scroll" });
    this.reading = h("p", { class: "note reading" });
    this.title = h("h4");
    this.path = []; // the spans that were opened, one after another
    fill(holder, h("div", { class: "caption" }, this.title, this.back, this.modes), this.note, this.grid, this.reading);
    new ResizeObserver(() => this.run && this.load()).observe(holder);
  }

  show(run, whose) {
    if (run !== this.run) this.path = [];
    this.run = run;
    this.title.textContent = `Who beats whom${whose}`;
    const [modes, chosen] = [run.parts.league.map((league) => league.mode), this.modes.value];
    if (modes.join() !== [...this.modes.options].map((option) => option.value).join()) {
      fill(
        this.modes,
        modes.map((mode) => h("option", { value: mode, selected: mode === chosen }, mode)),
      );
    }
    this.modes.hidden = modes.length < 2;
    this.load();
  }

  open(path) {
    this.path = path;
    this.load();
  }

  async load() {
    const fixed = Object.keys(this.run.parts.league[0]?.fixed ?? {}).length;
    const size = Math.max(6, Math.min(14, Math.floor((this.grid.clientWidth - LABELS_PX) / CELL_PX)) - fixed);
    const query = { run: this.run.place, mode: this.modes.value, size, spans: this.path.at(-1) ?? "" };
    const asked = JSON.stringify([query, this.run.digests.league]);
    if (asked === this.asked) return;
    this.asked = asked;
    const matrix = query.mode ? await getJson("/api/matrix", query).catch(() => null) : { groups: [], results: [] };
    if (asked !== this.asked) return;
    if (matrix) this.draw(matrix);
    else this.asked = null; // the next update tries again
  }

  draw({ groups, results }) {
    const isPooled = (group) => group.first !== group.last;
    const nameOf = (group) => (isPooled(group) ? `${group.first}–${group.last.slice(1)}` : group.first);
    const opener = (...chosen) => {
      const spans = chosen
        .filter((group) => group.span)
        .map((group) => group.span.join("-"))
        .join();
      const open = () => this.open([...this.path, spans]);
      return (
        chosen.some(isPooled) && {
          class: "opens",
          onclick: open,
          onkeydown: (event) => event.key === "Enter" && open(),
        }
      );
    };
    const cell = (row, column) => {
      const [wins, draws, losses] = results[row][column];
      const matches = wins + draws + losses;
      if (!matches) return h("td", row === column ? { ...opener(groups[row]), "data-own": true } : {});
      const score = (wins + draws / 2) / matches;
      const strength = Math.round(130 * Math.abs(score - 0.5) * Math.min(1, 0.3 + (0.7 * matches) / FEW_MATCHES));
      const background = `color-mix(in srgb, var(--series-${score >= 0.5 ? 0 : 1}) ${strength}%, var(--well))`;
      const told = `${nameOf(groups[row])} scores ${percent(score)} against ${nameOf(groups[column])} in ${count(matches, "match", "matches")}`;
      const onpointerenter = () => (this.reading.textContent = `${told} (${wins}–${draws}–${losses})`);
      return h(
        "td",
        { ...opener(groups[row], groups[column]), style: { background }, onpointerenter },
        `${Math.round(100 * score)}`,
      );
    };
    const heads = groups.map((group) => h("th", { scope: "col" }, h("span", {}, nameOf(group))));
    const rows = groups.map((group, row) => {
      const head = h(
        "th",
        { scope: "row", title: nameOf(group), ...opener(group), tabindex: isPooled(group) && "0" },
        nameOf(group),
      );
      return h(
        "tr",
        {},
        head,
        groups.map((_, column) => cell(row, column)),
      );
    });
    fill(
      this.grid,
      groups.length > 0 &&
        h("table", { class: "matrix" }, h("tbody", {}, rows), h("tfoot", {}, h("tr", {}, h("td"), heads))),
    );
    this.back.hidden = !this.path.length;
    this.note.textContent = groups.length ? HINT : "No rated matches have been played.";
    this.reading.textContent = groups.some(isPooled) ? "Versions are pooled. Pick a cell or a row to open it." : "";
  }
}
