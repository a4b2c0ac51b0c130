// A person's legal moves, to click on.

import { fill, h } from "../dom.js";

export class Moves {
  /** `post(path, body)` gives a promise of the reason for a refusal, if there is one. */
  constructor(post) {
    this.post = post;
    this.advice = h("p", { role: "status" });
    this.list = h("div", { class: "viewer-moves" });
    this.element = h("div", { class: "viewer-person" }, this.advice, this.list);
    this.ask(null);
  }

  /** `question` is {turn, head, moves: [[choice, name]]}, or null while it is not the person's turn. */
  ask(question) {
    this.question = question;
    const turn = question && h("b", {}, question.head ? `Your move: ${question.head}` : "Your move");
    fill(this.advice, turn ?? h("span", { class: "muted" }, "Wait for your turn."));
    const buttons = question?.moves.map(([choice, name]) => h("button", { onclick: () => this.play(choice) }, name));
    fill(this.list, buttons);
  }

  /** Whether one of these shapes stands for a legal move, which is then played. */
  clickOn(shapes) {
    const move = this.question?.moves.find(([, name]) => shapes.some((shape) => shape.label === name));
    if (move) this.play(move[0]);
    return Boolean(move);
  }

  async play(choice) {
    const { question } = this;
    this.ask(null);
    const refusal = await this.post("/move", { turn: question.turn, choice });
    if (refusal && !this.question) fill(this.advice, `That move was not played: ${refusal}.`);
  }
}
