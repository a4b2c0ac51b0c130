// A run's replays, and the viewer. Nothing plays until it is asked to, since drawing takes time from training.

import { fill, h } from "../dom.js";
import { compact, count, duration, moment } from "./format.js";

export class Replays {
  constructor(holder) {
    this.list = h("div", { class: "list" });
    this.screen = h("div", { class: "screen" });
    fill(holder, this.screen, this.list);
  }

  show(run) {
    if (run !== this.run) this.stop();
    if (run === this.run && run.digests.replays === this.digest) return;
    Object.assign(this, { run, digest: run.digests.replays });
    const { replays } = run.parts;
    fill(
      this.list,
      replays.map((replay) => this.entry(replay)),
    );
    this.list.hidden = !replays.length;
    if (!this.playing) fill(this.screen, replays.length ? this.poster(replays[0]) : this.nothing());
  }

  entry(replay) {
    const length = replay.seconds ? duration(replay.seconds) : count(replay.frames, "frame");
    const when = replay.steps == null ? moment(replay.created) : `${compact(replay.steps)} steps`;
    const attributes = {
      "data-name": replay.name,
      "aria-pressed": `${replay.name === this.playing}`,
      onclick: () => this.play(replay),
    };
    const facts = [resultOf(replay), replay.mode, length, replay.rated ? "rated" : "training"].join(" · ");
    return h(
      "button",
      attributes,
      h("b", {}, when),
      h("span", {}, sidesOf(replay).join(" vs ")),
      h("span", { class: "muted" }, facts),
    );
  }

  poster(newest) {
    const button = h("button", { class: "primary", onclick: () => this.play(newest) }, "Play the newest match");
    return h(
      "div",
      { class: "card poster" },
      button,
      h("p", { class: "muted" }, "Or pick one, to see how its play has changed."),
    );
  }

  nothing() {
    const how = ["Training keeps some unless ", h("code", {}, "replays.keep"), " is 0. To see it play now: "];
    return h(
      "p",
      { class: "card muted" },
      "This run has no replays. ",
      how,
      h("code", {}, "sparring watch RUN random"),
    );
  }

  async play({ name }) {
    const { mountViewer } = await import("../viewer/viewer.js");
    this.stop();
    this.playing = name;
    for (const button of this.list.children) button.ariaPressed = `${button.dataset.name === name}`;
    this.viewer = mountViewer(fill(this.screen), `/api/replay?${new URLSearchParams({ run: this.run.place, name })}`);
    this.screen.scrollIntoView({ block: "nearest" });
  }

  stop() {
    this.viewer?.destroy();
    this.viewer = this.playing = null;
  }
}

function sidesOf({ teams, seats }) {
  return teams.map((_, team) =>
    [...new Set(seats.filter((seat) => seat.team === team).map((seat) => seat.player))].join(" + "),
  );
}

function resultOf({ outcome, teams }) {
  if (!outcome?.ranks.length) return outcome ? "aborted" : "unfinished";
  const winners = teams.filter((_, team) => outcome.ranks[team] === Math.min(...outcome.ranks));
  return teams.length === 1 ? "finished" : winners.length === 1 ? `${winners[0].name} won` : "drawn";
}
