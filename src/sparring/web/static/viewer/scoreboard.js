// Who plays, the clock, the score and the result.

import { fill, h } from "../dom.js";
import { swatch } from "./agents.js";
import { playersOf, resultOf, winnersOf } from "./result.js";

export class Scoreboard {
  constructor(timeline) {
    this.timeline = timeline;
    const teams = timeline.header.teams.map(({ name, colour }, team) => {
      const players = playersOf(timeline.header, team);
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
    this.clock.textContent = this.timeline.hasClock ? this.timeline.clockAt(time) : frame.outcome ? "End" : `Turn ${number + 1}`;
    this.caption.textContent = frame.caption ?? "";
    if (moment === this.shown) return;
    this.shown = moment;
    const { header, last } = this.timeline;
    const isCutShort = "outcome" in header && moment === last && !frame.outcome;
    const outcome = isCutShort ? header.outcome : frame.outcome;
    const winners = outcome && outcome.ranks.length > 1 ? winnersOf(outcome) : [];
    fill(
      this.result,
      isCutShort && `The replay is cut short here. ${outcome ? "Later: " : ""}`,
      winners.length === 1 && swatch(header.teams[winners[0]].colour),
      (outcome || isCutShort) && resultOf(header, outcome),
    ).hidden = !outcome && !isCutShort;
  }
}
