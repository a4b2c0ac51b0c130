// What each agent expects, chooses and earns. Two agents have a card each; of more, one is picked from a list.

import { fill, h } from "../dom.js";
import { Curve } from "./curve.js";
import { percent, signed } from "./format.js";
import { playerOf } from "./result.js";

const MAX_CARDS = 2;
const sum = (amounts) => Object.values(amounts).reduce((total, amount) => total + amount, 0);
const amountOf = (amounts, term) => (Object.hasOwn(amounts, term) ? amounts[term] : 0);

export const swatch = (colour) => h("i", { class: "viewer-swatch", style: { background: colour } });

export class Agents {
  constructor(timeline, { onPick, onSeek }) {
    this.timeline = timeline;
    const seats = timeline.seatsByTeam;
    this.isList = seats.length > MAX_CARDS;
    this.chips = (this.isList ? seats : []).map((seat) => {
      const [taken, value] = [h("span", { class: "muted" }), h("b", { title: "Value estimate" })];
      const parts = [swatch(timeline.colourOf(seat)), h("span", {}, timeline.nameOf(seat)), taken, value];
      return { seat, taken, value, button: h("button", { onclick: () => onPick(seat) }, parts) };
    });
    this.cards = (this.isList ? [0] : seats).map(() => new Card(timeline, onSeek));
    const list = this.isList && h("div", { class: "viewer-chips" }, this.chips.map((chip) => chip.button));
    this.element = h("aside", { class: "viewer-agents" }, list, this.cards.map((card) => card.element));
  }

  show(moment, picked) {
    for (const { seat, button, taken, value } of this.chips) {
      const now = moment.seats[seat];
      button.setAttribute("aria-pressed", seat === picked);
      taken.textContent = now.acted ? now.actions.map((action) => action.taken).join(", ") : "";
      value.textContent = now.value == null ? "" : signed(now.value);
    }
    this.cards.forEach((card, index) => card.show(this.isList ? picked : this.timeline.seatsByTeam[index], moment));
  }
}

class Card {
  constructor(timeline, onSeek) {
    this.timeline = timeline;
    this.title = h("h3");
    this.value = h("b", { class: "viewer-value" });
    this.curve = new Curve(timeline, onSeek);
    const meaning = "The discounted reward that it expects from here on";
    this.estimate = h("div", {}, h("h4", { title: meaning }, "Value estimate", this.value), this.curve.element);
    this.details = h("div", { class: "viewer-details" });
    this.element = h("section", { class: "card viewer-agent" }, this.title, this.estimate, this.details);
  }

  show(seat, moment) {
    const { timeline } = this;
    const [now, last] = [moment.seats[seat], timeline.last.seats[seat]];
    const player = h("span", { class: "muted" }, playerOf(timeline.header, seat));
    this.element.dataset.seat = seat;
    fill(this.title, swatch(timeline.colourOf(seat)), h("span", {}, timeline.nameOf(seat)), player);
    this.estimate.hidden = last.value == null;
    this.value.textContent = now.value == null ? "" : signed(now.value);
    if (last.value != null) this.curve.draw(seat, moment);
    const terms = timeline.header.rewards.filter((term) => Object.hasOwn(last.totals, term));
    // Rewards come first, because the number of actions changes from frame to frame.
    fill(this.details, terms.length > 0 && rewardTable(terms, now), now.actions.length > 0 && actionList(now));
    // At one width a card only grows, so that what lies under it holds still.
    const { clientWidth, style } = this.element;
    if (clientWidth !== this.width) style.minHeight = "";
    style.minHeight = `${this.element.offsetHeight}px`;
    this.width = clientWidth;
  }
}

function rewardTable(terms, { rewards, totals }) {
  const cell = (amount) => h("td", { class: amount > 0 ? "gain" : amount < 0 ? "loss" : "muted" }, signed(amount));
  const row = (name, now, total) => h("tr", {}, h("th", { scope: "row" }, name), cell(now), cell(total));
  return h(
    "table",
    { class: "viewer-rewards" },
    h("thead", {}, h("tr", {}, ["Reward", "now", "so far"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, terms.map((term) => row(term, amountOf(rewards, term), amountOf(totals, term)))),
    terms.length > 1 && h("tfoot", {}, row("total", sum(rewards), sum(totals))),
  );
}

function actionList({ actions, acted }) {
  const heads = actions.map((action) =>
    h("div", {}, actions.length > 1 && h("h5", {}, action.head), h("ul", {}, choicesOf(action))),
  );
  const kind = actions.some((action) => action.likeliest) ? "Likeliest actions" : "Action";
  const heading = h("h4", {}, kind, h("span", {}, acted ? "✓ taken" : "✓ taken earlier"));
  const kinds = acted ? "viewer-actions" : "viewer-actions earlier";
  return h("div", { class: kinds }, heading, heads, actions[0]?.searched && searchTable(actions[0]));
}

function searchTable({ taken, searched }) {
  const row = ([name, visits, value]) =>
    h(
      "tr",
      { class: name === taken && "taken" },
      h("th", { scope: "row", title: name }, name),
      h("td", {}, String(visits)),
      h("td", {}, signed(value)),
    );
  return h(
    "table",
    { class: "viewer-rewards viewer-search" },
    h("thead", {}, h("tr", {}, ["Search", "visits", "value"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, searched.map(row)),
  );
}

function choicesOf({ taken, chance, likeliest = [], mean, spread }) {
  if (mean) {
    const around = mean.map((centre, index) => `${signed(centre)} ± ${spread[index].toFixed(2)}`).join(", ");
    return [choice(taken, null, true), choice(`mean ${around}`, null, false)];
  }
  // Two choices may share a name. An unlikely one that was taken gets the last row, so that the list keeps its length.
  const place = likeliest.findIndex(([name, own]) => name === taken && Math.abs(own - chance) < 1e-3);
  const rows = place < 0 ? [...likeliest.slice(0, -1), [taken, chance]] : likeliest;
  return rows.map(([name, own], index) => choice(name, own, index === (place < 0 ? rows.length - 1 : place)));
}

function choice(name, chance, isTaken) {
  const attributes = { class: isTaken && "taken", title: name, style: { "--chance": `${(chance ?? 0) * 100}%` } };
  return h("li", attributes, h("span", {}, name), chance != null && h("b", {}, percent(chance)));
}
