// What the game shows: a field of shapes, pictures, text, or a mix.

import { fill, h } from "../dom.js";
import { Field } from "./field.js";
import { clamp } from "./surface.js";

const LETTER = { width: 0.61, height: 1.3 }; // of a fixed-width font, in its size
const BOARD_COLUMNS = 12; // text that is no wider is most likely a board

export class Stage {
  /** `onShapes` gets the shapes under a click, the topmost first. */
  constructor(timeline, onShapes) {
    this.timeline = timeline;
    const { header } = timeline;
    this.field = header.bounds && new Field(timeline);
    this.field?.element.style.setProperty("--aspect", this.field.aspect);
    this.field?.element.addEventListener("click", (event) => event.detail > 1 || onShapes(this.field.shapesAt(event)));
    this.gallery = h("div", { class: "viewer-pictures", hidden: true });
    this.pictures = [];
    this.text = h("pre", { class: "viewer-text", hidden: true });
    this.extent = { columns: 1, rows: 1 };
    this.blank = h("p", { class: "viewer-blank", hidden: true }, "This game draws no scene.");
    const parts = [this.gallery, this.field?.element, this.text, this.blank];
    this.element = h("div", { class: "viewer-stage", style: { background: header.background } }, parts);
    timeline.moments.forEach(({ frame }) => this.measure(frame.text));
  }

  /** Whether it is much wider than high, and so leaves room under it. */
  get isWide() {
    return (this.field ? this.field.aspect : this.galleryAspect) >= 2;
  }

  /** Draws `frame`, the fraction `part` of the way to `next`. */
  draw(frame, next, part, marked, offered) {
    this.showPictures(frame.pictures ?? []);
    this.showText(frame.text ?? "");
    this.blank.hidden = Boolean(this.field) || !this.gallery.hidden || !this.text.hidden;
    this.field?.draw(frame.shapes ?? [], next?.shapes ?? [], part, marked, offered);
  }

  showPictures(pictures) {
    if (!pictures.length) return; // the last ones stay, so that nothing jumps
    if (pictures.length !== this.pictures.length) {
      const columns = pictures.length <= 2 ? pictures.length : Math.ceil(Math.sqrt(pictures.length));
      const [{ width, height }] = pictures;
      this.galleryAspect = (columns * width) / (Math.ceil(pictures.length / columns) * height);
      this.gallery.style.setProperty("--columns", columns);
      this.gallery.style.setProperty("--aspect", this.galleryAspect);
      this.pictures = pictures.map(() => new Picture(this.timeline));
      fill(this.gallery, this.pictures.map((picture) => picture.element)).hidden = false;
    }
    pictures.forEach((picture, index) => this.pictures[index].show(picture));
  }

  showText(text) {
    if (!text && this.text.hidden) return;
    if (this.text.textContent !== text) this.text.textContent = text;
    this.text.hidden = false;
    this.measure(text);
    const isAlone = !this.field && this.gallery.hidden;
    const { columns, rows } = this.extent;
    const fitting = Math.min((this.element.clientWidth - 48) / (columns * LETTER.width), 360 / (rows * LETTER.height));
    this.text.style.fontSize = `${Math.floor(clamp(fitting, 11, !isAlone ? 14 : columns <= BOARD_COLUMNS ? 44 : 22))}px`;
    this.text.style.minHeight = `${Math.min(rows, 30) * LETTER.height}em`;
  }

  /** The font size fits the whole match. */
  measure(text = "") {
    const lines = text.trimEnd().split("\n");
    const columns = Math.max(this.extent.columns, ...lines.map((line) => line.length));
    this.extent = { columns, rows: Math.max(this.extent.rows, lines.length) };
  }
}

class Picture {
  constructor(timeline) {
    this.timeline = timeline;
    this.canvas = h("canvas", { role: "img", "aria-label": "The game's picture" });
    this.caption = h("figcaption");
    this.element = h("figure", {}, this.canvas, this.caption);
    this.asked = this.drawn = 0;
  }

  show({ src, width, height, seat }) {
    if (src === this.src) return;
    this.src = src;
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    this.caption.hidden = seat == null;
    if (seat != null) {
      this.caption.textContent = this.timeline.nameOf(seat);
      this.caption.style.setProperty("--team", this.timeline.colourOf(seat));
    }
    const [image, number] = [new Image(), ++this.asked];
    image.onload = () => {
      if (number < this.drawn) return; // a later one was decoded first
      this.drawn = number;
      this.canvas.getContext("2d").drawImage(image, 0, 0, width, height);
    };
    image.src = src;
  }
}
