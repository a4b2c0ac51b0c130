// A person's keyboard and gamepad. The match runs only while this page keeps saying that somebody is playing.

import { fill, h } from "../dom.js";

const HEARTBEAT_MS = 300;
const PAD_POLL_MS = 15;
// The buttons of the browser's "standard" gamepad, by their numbers.
const PAD_BUTTONS = ["A", "B", "X", "Y", "LB", "RB", "LT", "RT", "Back", "Start", "LS", "RS", "Up", "Down", "Left", "Right"];
const STICK = [["Left", "Right"], ["Up", "Down"]];
const ARROWS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

export class Keys {
  /** `legend` is {"boost": ["ShiftLeft", "PadB"]}. `post(path, body)` gives a promise that does not fail. */
  constructor(legend, post) {
    Object.assign(this, { legend, post, held: new Set(), padHeld: [], playing: false, sending: null, offered: [] });
    this.known = new Set(Object.values(legend).flat());
    const toggle = () => this.setPlaying(!this.playing);
    this.button = h("button", { class: "primary", onclick: toggle });
    this.advice = h("span", { role: "status" });
    this.list = h("dl", { class: "viewer-legend" });
    this.element = h("div", { class: "viewer-person" }, h("p", {}, this.button, this.advice), this.list);
    addEventListener("keydown", (event) => this.onKey(event, true));
    addEventListener("keyup", (event) => this.onKey(event, false));
    addEventListener("blur", () => this.setPlaying(false));
    addEventListener("pagehide", () => this.setPlaying(false));
    document.addEventListener("visibilitychange", () => this.setPlaying(false));
    addEventListener("gamepadconnected", () => (this.padPoll ??= setInterval(() => this.readPad(), PAD_POLL_MS)));
    setInterval(() => this.playing && !this.sending && this.send(), HEARTBEAT_MS);
    this.show();
  }

  clickOn() {
    return false;
  }

  ask() {}

  onKey(event, isDown) {
    if (isDown && event.code === "Escape") this.setPlaying(false);
    // The browser's own shortcuts stay its own, and a Mac sends no key-up while Cmd is held.
    const isShortcut = event.metaKey || event.altKey || (event.ctrlKey && !this.playing);
    const isBetweenMatches = this.element.hidden;
    if (!this.known.has(event.code) || (isDown && (isShortcut || isBetweenMatches))) return;
    if (!isBetweenMatches) event.preventDefault();
    if (event.repeat || isDown === this.held.has(event.code)) return;
    isDown ? this.held.add(event.code) : this.held.delete(event.code);
    this.playing ||= isDown;
    this.send();
  }

  readPad() {
    const pad = [...navigator.getGamepads()].find((some) => some?.mapping === "standard");
    const buttons = PAD_BUTTONS.filter((_, number) => pad?.buttons[number]?.pressed);
    const stick = STICK.flatMap((ways, axis) => (Math.abs(pad?.axes[axis]) > 0.4 ? [ways[+(pad.axes[axis] > 0)]] : []));
    const held = [...buttons, ...stick].map((name) => `Pad${name}`).filter((code) => this.known.has(code));
    if (String(held) === String(this.padHeld) || !document.hasFocus()) return;
    this.padHeld = held;
    this.playing ||= held.length > 0;
    this.send();
  }

  setPlaying(playing) {
    if (playing === this.playing) return;
    Object.assign(this, { playing, held: new Set(), padHeld: [] });
    this.send();
  }

  /** One after another, so that a release cannot overtake its press. */
  send() {
    const body = { playing: this.playing, held: [...this.held, ...this.padHeld] };
    const sending = (this.sending ?? Promise.resolve()).then(() => this.post("/keys", body));
    this.sending = sending;
    sending.then(() => this.sending === sending && (this.sending = null));
    this.show();
  }

  show() {
    this.button.textContent = this.playing ? "Pause" : "Play";
    const advice = this.playing ? "Esc pauses." : "Paused. Press any of these keys to play.";
    if (this.advice.textContent !== advice) this.advice.textContent = advice;
    const held = new Set([...this.held, ...this.padHeld]);
    const entries = Object.entries(this.legend).map(([action, codes]) => {
      const names = new Set(codes.filter((code) => this.padPoll || !code.startsWith("Pad")).map(nameOfKey));
      const keys = h("dt", {}, [...names].map((name) => h("kbd", {}, name)));
      return h("div", { class: codes.some((code) => held.has(code)) && "held" }, keys, h("dd", {}, action));
    });
    fill(this.list, entries);
  }
}

function nameOfKey(code) {
  const plain = code.replace(/^(Key|Digit)|(?<=^(Shift|Control|Alt))(Left|Right)$/, "");
  return ARROWS[code] ?? plain.replace(/^Pad/, "Pad ").replace("Control", "Ctrl");
}
