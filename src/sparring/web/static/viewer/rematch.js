// Between a person's matches: the result stays, until they ask for another.

import { h } from "../dom.js";

export class Rematch {
  /** `post` is as for `Moves`. */
  constructor(post) {
    const onclick = async ({ detail }) => {
      if (detail > 1) return; // the second half of a double click on the last move
      const refusal = await post("/move", { turn: this.turn, choice: 0 });
      if (refusal) this.advice.textContent = `It did not start: ${refusal}. Try again.`;
    };
    this.button = h("button", { class: "primary", onclick }, "Play again");
    this.advice = h("span", { class: "muted", role: "status" });
    this.element = h("p", { class: "viewer-rematch", hidden: true }, this.button, this.advice);
  }

  /** `question` is {turn}, or null during a match. */
  ask(question) {
    this.turn = question?.turn;
    this.element.hidden = !question;
    this.advice.textContent = "Or look back over this match with the slider.";
  }
}
