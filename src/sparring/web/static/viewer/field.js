// Shapes on a field seen from above. The game's y grows upwards, and the canvas's downwards.

import { h } from "../dom.js";
import { clamp, freshContext } from "./surface.js";

const SMALLEST_RADIUS_PX = 2;
const SMALLEST_LABELLED_PX = 7;
const MAX_MOVE = 0.2; // of the field: a shape that moves further in one frame has teleported, and is not interpolated

const isSolid = ({ kind }) => kind === "disc" || kind === "box";

export class Field {
  constructor({ header, shirts }) {
    Object.assign(this, { header, shirts });
    const [left, bottom, right, top] = header.bounds;
    this.span = Math.max(right - left, top - bottom);
    this.aspect = (right - left) / (top - bottom);
    this.element = h("canvas", { class: "viewer-field", role: "img" });
    this.shapes = [];
  }

  /** Draws `shapes`, the fraction `part` of the way to `next`. The shapes of the seat `marked` get a ring, and
   * those that stand for one of the `offered` choices an outline. */
  draw(shapes, next, part, marked, offered) {
    const { context, width, height } = freshContext(this.element);
    const [left, bottom, right, top] = this.header.bounds;
    const scale = (this.scale = Math.min(width / (right - left), height / (top - bottom)));
    this.place = (x, y) => [width / 2 + (x - (left + right) / 2) * scale, height / 2 - (y - (bottom + top) / 2) * scale];
    this.context = context;
    this.shapes = part ? this.glided(shapes, next, part) : shapes;
    context.fillStyle = this.header.background;
    context.fillRect(0, 0, width, height);
    context.lineJoin = context.lineCap = "round";
    const all = [...(this.header.backdrop ?? []), ...this.shapes];
    for (const shape of all) {
      if (isSolid(shape)) this.drawSolid(shape);
      else shape.kind === "line" ? this.drawLine(shape) : this.drawText(shape);
    }
    for (const shape of all.filter(isSolid)) this.annotate(shape, marked != null && shape.seat === marked);
    for (const shape of this.shapes.filter((own) => own.choices?.some((choice) => offered.includes(choice)))) {
      Object.assign(context, { strokeStyle: "#ffffff", lineWidth: 2.5 });
      this.trace(shape, ...this.place(shape.x, shape.y));
      context.stroke();
    }
    const words = this.shapes.flatMap((shape) => shape.text ?? []).join("; ");
    this.element.ariaLabel = words || "The field, seen from above";
  }

  /** The solid shapes under a pointer, the topmost first. */
  shapesAt({ offsetX, offsetY }) {
    const isUnder = (shape) => {
      const [x, y] = this.place(shape.x, shape.y);
      const [along, across] = this.halves(shape).map((half) => (shape.choices ? half : Math.max(half, 10)));
      const [dx, dy, angle] = [offsetX - x, y - offsetY, shape.angle ?? 0];
      if (shape.kind === "disc") return Math.hypot(dx, dy) <= along;
      const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
      return Math.abs(dx * cos + dy * sin) <= along && Math.abs(dy * cos - dx * sin) <= across;
    };
    return this.shapes.filter((shape) => isSolid(shape) && isUnder(shape)).reverse();
  }

  glided(shapes, next, part) {
    const targets = new Map(next.filter((shape) => shape.id != null).map((shape) => [shape.id, shape]));
    return shapes.map((shape) => {
      const target = targets.get(shape.id);
      if (!target || Math.hypot(target.x - shape.x, target.y - shape.y) > MAX_MOVE * this.span) return shape;
      const between = (key) => (shape[key] ?? 0) + ((target[key] ?? 0) - (shape[key] ?? 0)) * part;
      const moved = { ...shape, x: between("x"), y: between("y"), z: between("z") };
      if (shape.kind === "box" || (shape.angle != null && target.angle != null)) {
        const turn = (target.angle ?? 0) - (shape.angle ?? 0);
        moved.angle = (shape.angle ?? 0) + Math.atan2(Math.sin(turn), Math.cos(turn)) * part;
      }
      return moved;
    });
  }

  colourOf({ colour }) {
    return typeof colour === "number" ? (this.header.teams[colour]?.colour ?? "#e8e8e8") : colour;
  }

  /** Half the length and half the width in pixels. What is high above the field looks larger. */
  halves(shape) {
    const scale = this.scale * (1 + clamp((4 * (shape.z ?? 0)) / this.span, 0, 1));
    if (shape.kind === "disc") return Array(2).fill(Math.max(shape.radius * scale, SMALLEST_RADIUS_PX));
    return [(shape.length * scale) / 2, (shape.width * scale) / 2];
  }

  drawLine(shape) {
    const { context } = this;
    context.beginPath();
    for (const [x, y] of shape.points) context.lineTo(...this.place(x, y));
    context.fillStyle = context.strokeStyle = this.colourOf(shape);
    context.lineWidth = Math.max(1.25, (shape.width ?? 0) * this.scale);
    shape.filled ? context.fill() : context.stroke();
  }

  drawText(shape) {
    const font = `600 ${shape.size * this.scale}px system-ui, sans-serif`;
    Object.assign(this.context, { font, fillStyle: this.colourOf(shape), textAlign: "center", textBaseline: "middle" });
    this.context.fillText(shape.text, ...this.place(shape.x, shape.y));
  }

  drawSolid(shape) {
    const { context } = this;
    const [x, y] = this.place(shape.x, shape.y);
    const lift = Math.max(shape.z ?? 0, 0) * this.scale * 0.25;
    if (lift > 1) {
      context.fillStyle = "#00000055";
      this.trace({ ...shape, z: 0 }, x + lift, y + lift);
      context.fill();
    }
    context.fillStyle = context.strokeStyle = this.colourOf(shape);
    context.lineWidth = 1.25;
    this.trace(shape, x, y);
    shape.filled === false ? context.stroke() : context.fill();
    if (shape.filled !== false && shape.bar != null) Object.assign(context, { strokeStyle: "#00000070" }).stroke();
    if (shape.kind === "disc" ? shape.angle != null : shape.seat != null) this.drawFront(shape, x, y);
  }

  trace(shape, x, y) {
    const { context } = this;
    const [along, across] = this.halves(shape);
    context.beginPath();
    if (shape.kind === "disc") return context.arc(x, y, along, 0, 2 * Math.PI);
    context.save();
    context.translate(x, y);
    context.rotate(-(shape.angle ?? 0));
    context.roundRect(-along, -across, 2 * along, 2 * across, shape.id == null ? 0 : Math.min(along, across) / 3);
    context.restore();
  }

  drawFront(shape, x, y) {
    const { context } = this;
    const [along, across] = this.halves(shape);
    const [dx, dy] = [Math.cos(shape.angle ?? 0) * along, -Math.sin(shape.angle ?? 0) * along];
    context.beginPath();
    context.moveTo(x + dx * 0.5, y + dy * 0.5);
    context.lineTo(x + dx * 0.9, y + dy * 0.9);
    context.strokeStyle = "#ffffff";
    context.lineWidth = clamp(across / 3, 1.25, 3);
    context.stroke();
  }

  /** Rings, bars and labels lie above every shape. */
  annotate(shape, isMarked) {
    if (shape.seat == null && shape.bar == null && !shape.label) return;
    const { context } = this;
    const [x, y] = this.place(shape.x, shape.y);
    const halves = this.halves(shape);
    const reach = Math.max(...halves);
    if (isMarked) {
      Object.assign(context, { strokeStyle: "#ffffffcc", lineWidth: 1.5 }).beginPath();
      context.arc(x, y, reach + 4, 0, 2 * Math.PI);
      context.stroke();
    }
    if (shape.bar != null) {
      const [width, top] = [clamp(2 * reach, 14, 44), y - reach - (isMarked ? 11 : 7)];
      context.fillStyle = "#000000a0";
      context.fillRect(x - width / 2 - 1, top - 1, width + 2, 5);
      context.fillStyle = "#8fe39a";
      context.fillRect(x - width / 2, top, width * clamp(shape.bar, 0, 1), 3);
    }
    const shirt = halves[1] >= SMALLEST_LABELLED_PX && this.shirts[shape.seat];
    const label = isMarked && shape.seat === this.header.person ? "you" : shape.label || shirt;
    if (label) {
      Object.assign(context, { font: "600 11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
      const fits = context.measureText(label).width < 2 * halves[0] - 2 && halves[1] >= SMALLEST_LABELLED_PX;
      const spot = [x, fits ? y + 0.5 : y + reach + (isMarked ? 13 : 9)];
      Object.assign(context, { strokeStyle: "#00000090", fillStyle: "#ffffff", lineWidth: 2.5 });
      context.strokeText(label, ...spot);
      context.fillText(label, ...spot);
    }
  }
}
