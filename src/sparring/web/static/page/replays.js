// A run's replays, and the viewer. Nothing plays until it is asked to, since drawing takes time from training.

import { fill, h } from "../dom.js";
import { playersOf, resultOf } from "../viewer/result.js";
import { compact, count, duration, moment } from "./format.js";

export class Replays {
  constructor(holder) {
    this.list = h("div", { class: "list" });
    this.screen = h("div", { class: "screen" });
    fill(holder, this.screen, this.list);
  }

  show(run) {
    if (run !== this.run) this.stop();
    const digest = run.digests.replays + run.digests.problems;
    if (run === this.run && digest === this.digest) return;
    Object.assign(this, { run, digest });
    const { replays } = run.parts;
    fill(
      this.list,
      replays.map((replay) => this.entry(replay)),
    );
    this.list.hidden = !replays.length;
    if (!this.playing) fill(this.screen, replays.length ? this.poster(replays[0]) : this.nothing());
  }

  entry(replay) {
    const seconds = Math.max(0, replay.seconds + (replay.clock_start ?? 0));
    const length = replay.seconds ? duration(seconds) : count(replay.frames - 1, "turn");
    const when = replay.steps == null ? moment(replay.created) : `${compact(replay.steps)} steps`;
    const attributes = {
      "data-name": replay.name,
      "aria-pressed": `${replay.name === this.playing}`,
      onclick: () => this.play(replay),
    };
    const facts = [replay.mode !== "default" && replay.mode, length, replay.rated ? "rated" : "training"].filter(Boolean).join(" · ");
    return h(
      "button",
      attributes,
      h("b", {}, when),
      h("span", {}, replay.teams.map((_, team) => playersOf(replay, team)).join(" vs ")),
      h("span", {}, resultOf(replay, replay.outcome)),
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
    if (this.run.parts.status.damaged.includes("replays"))
      return h("p", { class: "card muted" }, "None of its replays can be read. The top of the page names them.");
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
    this.viewer.element.focus({ preventScroll: true }); // or Space would press the list's button again
    this.viewer.onShown = () => this.screen.scrollIntoView();
  }

  stop() {
    this.viewer?.destroy();
    this.viewer = this.playing = null;
  }
}
