// Who plays, the clock, the score and the result.

import { fill, h } from "../dom.js";
import { swatch } from "./agents.js";
import { clock } from "./format.js";

export class Scoreboard {
  constructor(timeline) {
    this.timeline = timeline;
    const teams = timeline.header.teams.map(({ name, colour }, team) => {
      const players = timeline.playersOf(team);
      const lines = [h("span", { class: "muted" }, swatch(colour), name), h("b", { title: players }, players)];
      return h("div", { class: "viewer-team" }, lines);
    });
    this.clock = h("b", { class: "viewer-clock" });
    this.caption = h("span", { class: "viewer-caption" });
    const middle = h("div", { class: "viewer-middle" }, this.clock, this.caption);
    const isDuel = teams.length === 2;
    const parts = isDuel ? [teams[0], middle, teams[1]] : [middle, teams];
    this.element = h("header", { class: isDuel ? "viewer-score duel" : "viewer-score" }, parts);
    this.result = h("p", { class: "viewer-result", role: "status", hidden: true });
  }

  show(moment, time) {
    const { frame, number } = moment;
    this.clock.textContent = this.timeline.hasClock ? clock(time) : frame.outcome ? "End" : `Turn ${number + 1}`;
    this.caption.textContent = frame.caption ?? "";
    if (moment === this.shown) return;
    this.shown = moment;
    const isCutShort = this.timeline.header.outcome === null && moment === this.timeline.last;
    const words = frame.outcome ? this.describe(frame.outcome) : isCutShort && "The replay ends before the match did";
    fill(this.result, words).hidden = !words;
  }

  describe({ status, ranks }) {
    if (status === "aborted") return "The match was aborted";
    const best = ranks.flatMap((rank, team) => (rank === Math.min(...ranks) ? [team] : []));
    const limit = status === "truncated" ? " at the limit" : "";
    if (ranks.length < 2) return `Ended${limit}`;
    if (best.length === ranks.length) return `Draw${limit}`;
    const { teams } = this.timeline.header;
    if (best.length > 1) return `${best.map((team) => teams[team].name).join(" and ")} win${limit}`;
    const [winner] = best;
    return [swatch(teams[winner].colour), `${teams[winner].name} wins${limit}: ${this.timeline.playersOf(winner)}`];
  }
}
