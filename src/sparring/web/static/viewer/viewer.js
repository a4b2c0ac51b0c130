// The match viewer. It shows a stored replay or a live match, and knows no game by name.

import { fill, h } from "../dom.js";
import { Agents } from "./agents.js";
import { Controls } from "./controls.js";
import { Playhead } from "./playhead.js";
import { Scoreboard } from "./scoreboard.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";

const MAX_TICK_S = 0.25; // a hidden tab gets no ticks, and goes on from where it was
const styled = new Promise((resolve) => {
  const href = new URL("viewer.css", import.meta.url).pathname;
  document.head.append(h("link", { rel: "stylesheet", href, onload: resolve, onerror: resolve }));
});

/** Plays the replay whose JSON is at `url` inside `element`, until `destroy()`. */
export function mountViewer(element, url) {
  const viewer = new Viewer(element);
  viewer.say("Loading the replay…");
  viewer.fetch(url).catch((error) => viewer.ended.aborted || viewer.say(`The replay cannot be shown: ${error.message}`));
  return viewer;
}

export class Viewer {
  #ending = new AbortController();

  /** While a `person` plays, `person.element` takes the place of the controls, and the keys are the game's. */
  constructor(element, { live = false, person = null, rematch = null } = {}) {
    Object.assign(this, { person, rematch, onShown: () => {} });
    this.playhead = new Playhead(live);
    this.controls = new Controls(this.playhead);
    this.element = h("div", { class: "viewer", tabindex: -1 });
    fill(element, this.element);
    const signal = (this.ended = this.#ending.signal);
    const redraw = () => (this.drawn = {});
    this.resizes = new ResizeObserver(redraw);
    this.resizes.observe(this.element);
    addEventListener("resize", redraw, { signal });
    addEventListener("themechange", redraw, { signal });
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
    addEventListener("click", (event) => this.#onClick(event), { signal });
    styled.then(() => this.#tick(performance.now()));
  }

  destroy() {
    this.#ending.abort();
    this.resizes.disconnect();
    this.element.remove();
  }

  say(text) {
    fill(this.element, h("p", { class: "card muted viewer-message" }, text));
  }

  async fetch(url) {
    const response = await fetch(url, { signal: this.ended });
    const { header, frames, error } = await response.json();
    if (!response.ok || !frames.length) throw new Error(error ?? "it has no frames");
    const timeline = new Timeline(header);
    frames.forEach((frame, number) => timeline.put(number, frame));
    this.offer(timeline);
  }

  /** It is shown once it has a frame, but not while somebody is looking back over the live match before it. */
  offer(timeline) {
    this.offered = timeline;
  }

  #tick(now) {
    if (this.ended.aborted) return;
    requestAnimationFrame((next) => this.#tick(next));
    const { playhead } = this;
    if (this.offered?.last && (playhead.following || !playhead.timeline)) this.#build(this.offered);
    if (playhead.timeline) {
      playhead.advance(Math.min(Math.max(now - this.ticked, 0) / 1000, MAX_TICK_S) || 0);
      this.#draw();
    }
    this.ticked = now;
  }

  #build(timeline) {
    Object.assign(this.playhead, { timeline, time: timeline.start });
    const onPick = (seat) => (this.chosen = this.picked = seat);
    const onSeek = (time) => this.#isPlaying || this.playhead.stopAt(timeline.indexAt(time));
    this.scoreboard = new Scoreboard(timeline);
    this.agents = new Agents(timeline, { onPick, onSeek });
    this.stage = new Stage(timeline, (shapes) => {
      const seat = shapes.find((shape) => shape.seat != null)?.seat;
      if (!this.person?.clickOn(shapes) && seat != null) onPick(seat);
    });
    this.stage.element.append(this.scoreboard.result);
    const thinking = timeline.seatsByTeam.find((seat) => timeline.last.seats[seat].actions[0]?.likeliest);
    const picked = timeline.seatsByTeam.includes(this.chosen) ? this.chosen : (thinking ?? timeline.seatsByTeam[0]);
    Object.assign(this, { offered: null, drawn: {}, picked });
    const under = [this.person?.element, this.controls.element, this.rematch?.element];
    const main = h("section", { class: "card viewer-main" }, this.scoreboard.element, this.stage.element, under);
    this.layout = h("div", { class: "viewer-layout" }, main, this.agents.element);
    fill(this.element, this.layout);
    this.#draw();
    this.onShown(timeline.header);
  }

  get #isPlaying() {
    return Boolean(this.person) && !this.playhead.timeline.last.frame.outcome;
  }

  /** For a person who plays by Tab and Enter, it hands on the focus of a button that has gone. */
  #swapControls() {
    if (!this.person) return;
    [this.person.element.hidden, this.controls.element.hidden] = [!this.#isPlaying, this.#isPlaying];
    const isLost = document.activeElement === document.body || document.activeElement.closest("[hidden]");
    if (this.pressesByKey && isLost)
      (this.#isPlaying ? this.person : this.rematch).element.querySelector("button")?.focus({ preventScroll: true });
  }

  #draw() {
    const { timeline, time, index, playing, following, speed } = this.playhead;
    const [moment, next] = [timeline.moments[index], timeline.moments[index + 1]];
    const offered = this.person?.offered;
    const state = { moment, revision: timeline.revision, picked: this.picked, playing, following, speed, offered };
    this.#swapControls();
    const hasChanged = Object.entries(state).some(([key, value]) => this.drawn[key] !== value);
    if (hasChanged || (time !== this.drawn.time && timeline.hasClock)) {
      const part = next && timeline.hasClock ? (time - moment.time) / (next.time - moment.time) : 0;
      const marked = timeline.header.person ?? (this.agents.isList ? this.picked : null);
      this.stage.draw(moment.frame, next?.frame, part, marked, offered ?? []);
      this.scoreboard.show(moment, time);
      this.layout.classList.toggle("stacked", this.stage.isWide && !this.agents.isList);
    }
    if (hasChanged) {
      this.agents.show(moment, this.picked);
      this.controls.show();
      this.element.dataset.frame = moment.number;
    }
    this.drawn = { ...state, time };
  }

  /** A button that was clicked would keep the focus, and Space would press it again. */
  #onClick({ detail, target }) {
    this.pressesByKey = !detail;
    if (detail) target.closest?.("button")?.blur();
  }

  #onKey(event) {
    if (!this.playhead.timeline || this.#isPlaying || (this.person && event.repeat)) return;
    const { top, bottom } = this.element.getBoundingClientRect();
    if (bottom <= 0 || top >= window.innerHeight) return; // hidden or scrolled away: the keys are the page's
    const { target, key } = event;
    const isTyping = target !== this.controls.slider && target.matches?.("input, select, textarea");
    const isPressing = key === " " && target.matches?.("button, summary");
    if (isTyping || isPressing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (this.controls.obey(key, event.shiftKey)) event.preventDefault();
  }
}
