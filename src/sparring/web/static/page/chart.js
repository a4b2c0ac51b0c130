// A card with one chart. It is drawn again only while it is on the screen.
//
// A spec is {key, title, note, lines(), guides, stacked, format, range, floor, reaches}. Each line also has a label
// and a color. The view is {axis, span, smooth, marks, zoomTo(span or null)}, and a mark is {x, color, label}.

import { fill, h } from "../dom.js";
import { nearest, present, within } from "./lines.js";
import { axesFor, drawGuides, drawMarks, layersOf, yRange } from "./plotting.js";
import { duration, figure, whole } from "./format.js";

const charts = new WeakMap(); // by element
const sight = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => charts.get(target).seen(isIntersecting)),
  { rootMargin: "60px" },
);
const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => charts.get(target).resize()));
const whenIdle = window.requestIdleCallback ?? ((task) => setTimeout(task, 200));

export const swatch = (color) => h("i", { class: "swatch", style: { background: `var(--${color})` } });

/** Makes `holder` show these charts after its first `skip` children, and keeps those that it has. */
export function showCharts(holder, specs, view, skip = 0) {
  const held = new Map([...holder.children].slice(skip).map((element) => [element.dataset.key, element.chart]));
  specs.forEach((spec, place) => {
    const chart = held.get(spec.key) ?? new Chart(spec.key);
    held.delete(spec.key);
    if (holder.children[skip + place] !== chart.element)
      holder.insertBefore(chart.element, holder.children[skip + place] ?? null);
    chart.show(spec, view);
  });
  held.forEach((chart) => chart.remove());
}

class Chart {
  constructor(key) {
    this.title = h("h4");
    this.latest = h("span", { class: "latest", title: "The newest value shown" });
    this.note = h("p", { class: "note" });
    this.area = h("div", { class: "area", role: "img" });
    this.legend = h("div", { class: "legend" });
    this.tip = h("div", { class: "tip", hidden: true });
    const caption = h("figcaption", {}, this.title, this.latest);
    this.element = h("figure", { class: "card chart", "data-key": key }, caption, this.note, this.area, this.legend);
    this.element.chart = this;
    charts.set(this.area, this);
    sight.observe(this.area);
    sizes.observe(this.area);
    whenIdle(() => this.plot || this.draw(), { timeout: 3000 }); // so that scrolling and printing find no blank
  }

  show(spec, view) {
    Object.assign(this, { spec, view, isStale: true });
    if (this.title.textContent !== spec.title) {
      this.title.textContent = this.area.ariaLabel = spec.title;
      this.title.title = spec.key;
    }
    if (this.note.textContent !== (spec.note ?? "")) this.note.textContent = spec.note ?? "";
    if (this.isSeen) this.draw();
  }

  seen(isSeen) {
    this.isSeen = isSeen;
    if (isSeen) this.draw();
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.area;
    if (this.plot && width && (width !== this.plot.width || height !== this.plot.height))
      this.plot.setSize({ width, height });
  }

  remove() {
    sight.unobserve(this.area);
    sizes.unobserve(this.area);
    this.plot?.destroy();
    this.element.remove();
    this.isStale = false;
  }

  draw() {
    if (!this.isStale) return;
    const { spec, view } = this;
    this.isStale = false;
    this.lines = spec
      .lines()
      .map((line) => within(present(line), view.span))
      .filter((line) => line.x.length);
    const layers = layersOf(this.lines, { stacked: spec.stacked, smooth: view.smooth });
    const data = layers.length ? uPlot.join(layers.map(({ x, y }) => [x, y])) : [[]];
    const build = JSON.stringify([
      view.axis,
      layers.map(({ series }) => series),
      document.documentElement.dataset.theme,
    ]);
    if (build === this.build) this.plot.setData(data);
    else this.rebuild(layers, data);
    this.build = build;
    const [only] = this.lines.length === 1 ? this.lines : [];
    this.latest.textContent = only && !only.doubtful ? (spec.format ?? figure)(only.y.at(-1)) : "";
  }

  rebuild(layers, data) {
    // The legend comes first, since it takes some of the area's height.
    const named = this.lines.length > 1 || this.view.isOverlay ? this.lines : [];
    fill(
      this.legend,
      named.map((line) => h("span", {}, swatch(line.color), line.label)),
    );
    const guides = () => this.spec.guides ?? [];
    const options = {
      width: this.area.clientWidth,
      height: this.area.clientHeight,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      series: [{}, ...layers.map(({ series }) => ({ ...series, spanGaps: true }))],
      bands: layers.flatMap(({ under }, place) => (under ? [{ series: [place + 1, place + 2], fill: under }] : [])),
      axes: axesFor(this.view.axis, this.spec.format),
      scales: {
        x: { time: false, range: () => this.view.span },
        y: { range: (_, low, high) => yRange(this.spec, guides(), low, high) },
      },
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 8 }, bind: { dblclick: () => null } },
      hooks: {
        drawAxes: [(plot) => drawGuides(plot, guides()), (plot) => drawMarks(plot, this.view.marks ?? [])],
        setCursor: [(plot) => this.point(plot)],
        setSelect: [(plot) => this.select(plot)],
      },
    };
    this.plot?.destroy();
    this.plot = new uPlot(options, data, this.area);
    this.plot.over.append(this.tip);
    this.plot.over.ondblclick = () => this.view.zoomTo(null);
  }

  select(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ width: 0, height: 0 }, false);
    if (width > 0) this.view.zoomTo([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
  }

  /** The true values nearest to the pointer, never the smoothed ones. */
  point(plot) {
    const { left } = plot.cursor;
    this.tip.hidden = !(left >= 0) || !this.lines.length;
    if (this.tip.hidden) return;
    const [x, format] = [plot.posToVal(left, "x"), this.spec.format ?? ((value) => figure(value, 4))];
    const found = this.lines.map((line) => ({ line, place: nearest(line.x, x) }));
    const at = found.map(({ line, place }) => line.x[place]).sort((a, b) => Math.abs(a - x) - Math.abs(b - x))[0];
    const reach = (this.view.span[1] - this.view.span[0]) / 50;
    const marks = (this.view.marks ?? []).filter((mark) => Math.abs(mark.x - x) <= reach);
    const rows = found
      .filter(({ line }) => line.x[0] - reach <= at && at <= line.x.at(-1) + reach)
      .map(({ line, place }) => {
        const name = [this.lines.length > 1 && line.label, line.names?.[place]].filter(Boolean).join(" ");
        const interval =
          line.low && h("span", { class: "muted" }, `${format(line.low[place])} to ${format(line.high[place])}`);
        return h(
          "div",
          {},
          swatch(line.color),
          name && h("span", { class: "name" }, name),
          h("b", {}, format(line.y[place])),
          interval,
        );
      });
    fill(
      this.tip,
      h("div", { class: "muted" }, this.view.axis === "steps" ? `${whole(at)} steps` : duration(at, 4)),
      rows,
      marks.slice(-3).map((mark) => h("div", { class: "mark" }, `Set: ${mark.label}`)),
    );
    const [room, width] = [plot.over.clientWidth, this.tip.offsetWidth];
    this.tip.style.left = `${Math.max(-40, left + 12 + width > room ? left - 12 - width : left + 12)}px`;
  }
}
