// Play, pause, step, scrub and speed: the buttons and their keys.

import { h } from "../dom.js";
import { SPEEDS } from "./playhead.js";

const SKIP_S = 5;

export class Controls {
  constructor(playhead) {
    this.playhead = playhead;
    const button = (label, key, glyph) => {
      const attributes = { "aria-label": label, title: `${label} (${key})`, class: `viewer-button ${glyph}` };
      return h("button", { ...attributes, onclick: () => this.obey(KEY_NAMES[key] ?? key) });
    };
    this.play = button("Pause", "Space", "pause");
    const scrub = () => playhead.stopAt(Number(this.slider.value));
    this.slider = h("input", { type: "range", min: 0, value: 0, "aria-label": "Position", oninput: scrub });
    this.length = h("span", { class: "muted viewer-length" });
    const setSpeed = () => {
      playhead.setSpeed((this.shownSpeed = Number(this.speed.value)));
      this.speed.blur(); // or Space would open it again
      this.show();
    };
    const options = SPEEDS.map((speed) => h("option", { value: speed }, `${speed}×`));
    this.speed = h("select", { "aria-label": "Speed", title: "Speed (− and +)", onchange: setSpeed }, options);
    this.live = h("button", { class: "viewer-live", title: "Go live (L)", onclick: () => playhead.goLive() }, "Live");
    this.element = h(
      "div",
      { class: "viewer-controls" },
      [button("Step back", "←", "back"), this.play, button("Step forward", "→", "forward")],
      [this.slider, this.length, this.speed, playhead.isLive && this.live],
    );
  }

  /** Handles a key, and returns whether it is one of the controls' keys. */
  obey(key, far = false) {
    const { playhead } = this;
    const step = (way) => (far ? playhead.seek(playhead.time + way * SKIP_S) : playhead.stopAt(playhead.index + way));
    const action = {
      " ": () => playhead.toggle(),
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(1),
      Home: () => playhead.stopAt(0),
      End: () => playhead.stopAt(Infinity),
      "-": () => playhead.shiftSpeed(-1),
      "+": () => playhead.shiftSpeed(1),
      "=": () => playhead.shiftSpeed(1),
      l: playhead.isLive && (() => playhead.goLive()),
    }[key];
    if (action) action();
    return Boolean(action);
  }

  show() {
    const { playing, following, speed, index, timeline } = this.playhead;
    const label = playing ? "Pause" : "Play";
    Object.assign(this.play, { className: `viewer-button ${label.toLowerCase()}`, ariaLabel: label });
    this.play.title = `${label} (Space)`;
    Object.assign(this.slider, { max: timeline.moments.length - 1, value: index });
    this.length.textContent = timeline.hasClock ? timeline.clockAt(timeline.end) : `${index + 1} / ${timeline.moments.length}`;
    if (this.shownSpeed !== speed) this.speed.value = this.shownSpeed = speed; // setting it would disturb an open list
    this.live.setAttribute("aria-pressed", following);
  }
}

const KEY_NAMES = { Space: " ", "←": "ArrowLeft", "→": "ArrowRight" };
