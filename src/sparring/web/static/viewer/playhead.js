// The viewer's position in a timeline, and how it advances.

import { clamp } from "./surface.js";

export const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 8];
const MAX_LAG_S = 1;

export class Playhead {
  /** A live playhead follows the newest frame until it is paused or moved. */
  constructor(isLive) {
    Object.assign(this, { isLive, following: isLive, playing: true, speed: 1, time: 0, timeline: null });
  }

  get index() {
    return this.timeline.indexAt(this.time);
  }

  advance(seconds) {
    const { start, end } = this.timeline;
    if (this.following) return this.follow(seconds);
    this.time = clamp(this.time + (this.playing ? seconds * this.speed : 0), start, end);
    if (this.playing && this.time === end) this.isLive ? this.goLive() : (this.playing = false);
  }

  /** Moves towards the newest frame, and speeds up when it is more than one frame behind. */
  follow(seconds) {
    const { start, end, moments, hasClock } = this.timeline;
    const gap = end - (moments.at(-2)?.time ?? end);
    const lag = end - this.time - gap;
    const isFar = !hasClock || lag > MAX_LAG_S;
    this.time = isFar ? end : clamp(this.time + seconds * (1 + 6 * Math.max(lag, 0)), start, end);
  }

  goLive() {
    Object.assign(this, { following: true, playing: true, speed: 1 });
  }

  toggle() {
    if (!this.playing && !this.isLive && this.time === this.timeline.end) this.time = this.timeline.start;
    Object.assign(this, { playing: !this.playing, following: false });
  }

  seek(time) {
    Object.assign(this, { time: clamp(time, this.timeline.start, this.timeline.end), following: false });
  }

  /** Pauses on a frame. */
  stopAt(index) {
    const { moments } = this.timeline;
    this.seek(moments[clamp(index, 0, moments.length - 1)].time);
    this.playing = false;
  }

  /** A live match cannot be followed faster than it is played. */
  setSpeed(speed) {
    if (this.following && speed >= 1) return;
    Object.assign(this, { speed, following: false });
  }

  shiftSpeed(notches) {
    this.setSpeed(SPEEDS[clamp(SPEEDS.indexOf(this.speed) + notches, 0, SPEEDS.length - 1)]);
  }
}
