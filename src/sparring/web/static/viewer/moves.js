// A person's legal moves, to click on: as buttons, or on the board.

import { fill, h } from "../dom.js";

const MOST_FIXED = 12; // with no more choices than this, each has a place of its own, legal or not

export class Moves {
  /** `post(path, body)` gives a promise of the reason for a refusal, if there is one. */
  constructor(post) {
    Object.assign(this, { post, offered: [], isOpen: false });
    this.advice = h("p", { role: "status" });
    this.list = h("div", { class: "viewer-moves" });
    this.list.addEventListener("keydown", (event) => event.repeat && event.key !== "Tab" && event.preventDefault());
    this.element = h("div", { class: "viewer-person" }, this.advice, this.list);
    this.ask(null);
  }

  /** `question` is {turn, head, size, moves: [[choice, name]]}, or null while it is not the person's turn. */
  ask(question) {
    this.question = question;
    if (!question) return this.setOpen(false, h("span", { class: "muted" }, "Wait for your turn."));
    const focused = this.list.contains(document.activeElement) && document.activeElement.value;
    const button = ([choice, name]) =>
      h("button", { value: choice, onclick: (event) => event.detail > 1 || this.play(choice) }, name);
    const buttons = question.moves.map(button);
    const isFixed = question.size <= MOST_FIXED;
    const places = Array.from({ length: isFixed ? question.size : 0 }, () => h("span"));
    buttons.forEach((own, place) => (places[isFixed ? own.value : place] = own));
    fill(this.list, places).classList.toggle("fixed", isFixed);
    this.list.style.setProperty("--choices", places.length);
    if (focused) (buttons.find((own) => own.value === focused) ?? buttons[0]).focus({ preventScroll: true });
    this.setOpen(true, this.prompt());
  }

  prompt() {
    return h("b", {}, this.question.head ? `Your move: ${this.question.head}` : "Your move");
  }

  /** Closed buttons stay where they are, and keep the focus. */
  setOpen(isOpen, ...advice) {
    Object.assign(this, { isOpen, offered: [] });
    fill(this.advice, advice);
    for (const button of this.list.querySelectorAll("button")) Object.assign(button, { ariaDisabled: !isOpen, hidden: false });
  }

  /** Whether these shapes stand for legal moves. It plays one as soon as the clicks so far fit no other. */
  clickOn(shapes) {
    const fits = ([choice, name]) => shapes.some((shape) => shape.label === name || shape.choices?.includes(choice));
    const here = this.isOpen ? this.question.moves.filter(fits).map(([choice]) => choice) : [];
    const both = here.filter((choice) => this.offered.includes(choice));
    const left = both.length ? both : here;
    if (left.length === 1) this.play(left[0]);
    else if (this.isOpen) {
      this.setOpen(true, this.prompt(), left.length > 0 && "Now click an outlined cell, or one of the buttons.");
      this.offered = left;
      for (const button of this.list.querySelectorAll("button")) button.hidden = left.length && !left.includes(+button.value);
    }
    return left.length > 0;
  }

  async play(choice) {
    const { question, isOpen } = this;
    if (!isOpen) return;
    this.setOpen(false, this.prompt());
    const refusal = await this.post("/move", { turn: question.turn, choice });
    if (refusal && question === this.question) this.setOpen(true, `That move was not played: ${refusal}. Try again.`);
  }
}
