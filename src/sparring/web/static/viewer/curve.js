// A seat's value estimate over the match, with the other seats' behind it.

import { h, themeColor } from "../dom.js";
import { clamp, freshContext } from "./surface.js";
import { signed } from "./format.js";

const AXIS_PX = 42;
const MARGIN_PX = 7;

export class Curve {
  constructor(timeline, onSeek) {
    this.timeline = timeline;
    this.element = h("canvas", { class: "viewer-curve", role: "img", "aria-label": "Value estimate over the match" });
    this.element.addEventListener("click", ({ offsetX }) => {
      const part = clamp((offsetX - AXIS_PX) / (this.element.clientWidth - AXIS_PX - MARGIN_PX), 0, 1);
      onSeek(timeline.start + part * (timeline.end - timeline.start));
    });
  }

  draw(seat, now) {
    const { context, width, height } = freshContext(this.element);
    const { moments, start, end, header } = this.timeline;
    const stride = Math.ceil(moments.length / Math.max(width, 1));
    const sampled = moments.filter((_, index) => index % stride === 0 || index === moments.length - 1);
    let [low, high] = [0, 0];
    for (const { seats } of [...sampled, now]) {
      for (const { value } of seats) [low, high] = [Math.min(low, value ?? 0), Math.max(high, value ?? 0)];
    }
    const x = (time) => AXIS_PX + ((time - start) / (end - start || 1)) * (width - AXIS_PX - MARGIN_PX);
    const y = (value) => MARGIN_PX + ((high - value) / (high - low || 1)) * (height - 2 * MARGIN_PX);
    const stroke = (points, strokeStyle, lineWidth, globalAlpha = 1) => {
      Object.assign(context, { strokeStyle, lineWidth, globalAlpha, lineJoin: "round" }).beginPath();
      points.forEach((point) => context.lineTo(...point));
      context.stroke();
    };
    const pointsOf = (some) =>
      sampled.filter(({ seats }) => seats[some].value != null).map(({ time, seats }) => [x(time), y(seats[some].value)]);

    Object.assign(context, { font: "10px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    Object.assign(context, { fillStyle: themeColor("muted"), globalAlpha: 1 });
    for (const value of new Set([low, high])) context.fillText(signed(value), AXIS_PX - 6, y(value));
    stroke([[x(start), y(0)], [width - MARGIN_PX, y(0)]], themeColor("border"), 1);
    const faint = header.seats.length > 2 ? 0.18 : 0.35;
    header.seats.forEach((_, other) => other !== seat && stroke(pointsOf(other), this.timeline.colourOf(other), 1, faint));
    stroke(pointsOf(seat), this.timeline.colourOf(seat), 1.75);
    stroke([[x(now.time), 0], [x(now.time), height]], themeColor("muted"), 1);
    if (now.seats[seat].value == null) return;
    Object.assign(context, { fillStyle: this.timeline.colourOf(seat) }).beginPath();
    context.arc(x(now.time), y(now.seats[seat].value), 3.5, 0, 2 * Math.PI);
    context.fill();
  }
}
