// The page of `sparring watch`: one replay, or the stream of live matches.

import { fill, h } from "../dom.js";
import { listen } from "../stream.js";
import { Keys } from "./keys.js";
import { Moves } from "./moves.js";
import { Rematch } from "./rematch.js";
import { Timeline } from "./timeline.js";
import { Viewer, mountViewer } from "./viewer.js";

const MAX_FRAMES = 4000; // of a live match, to look back over
const [main, title, results, link] = ["main", "#title", "#results", "#link"].map((name) => document.querySelector(name));
let isOver = false;

async function post(path, body) {
  if (isOver) return null;
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, keepalive: true };
  try {
    return (await (await fetch(path, { ...request, body: JSON.stringify(body) })).json()).error;
  } catch {
    return "sparring does not answer";
  }
}

/** The players are in the order of the scoreboard below, whose `header` says where the first one is. */
function showResults(tally, header) {
  if (!tally) return;
  const { first, second, wins, draws, losses, chips } = tally;
  const order = (pair) => (header?.first_team === 1 && header.teams.length === 2 ? pair.reverse() : pair);
  const [left, right] = order([first, second]);
  const [who, won] = second === "you" ? [second, -chips] : [first, chips];
  fill(
    results,
    h("span", { class: "muted" }, "Matches won:"),
    [h("span", {}, left), h("b", {}, order([wins, losses]).join(" – ")), h("span", {}, right)],
    draws > 0 && h("span", { class: "muted" }, `${draws} drawn`),
    chips != null && h("span", { id: "chips" }, `Net chips: ${who} ${won < 0 ? "−" : "+"}${Math.abs(won)}`),
  );
}

function followLive({ session, person: role }) {
  const person = role && (role.legend ? new Keys(role.legend, post) : new Moves(post));
  const rematch = role && new Rematch(post);
  const viewer = new Viewer(main, { live: true, person, rematch });
  viewer.say("Waiting for the first match…");
  let timeline, tally;
  viewer.onShown = (header) => showResults(tally, header);
  const handlers = {
    session: (own) => own !== session && location.reload(), // another `watch` has taken over the port
    header: (header) => {
      viewer.offer((timeline = new Timeline(header)));
      if (person) viewer.playhead.goLive(); // they asked for this match, perhaps in another tab
    },
    frame: ({ number, frame, totals }) => {
      timeline.put(number, frame, totals);
      timeline.keepNewest(MAX_FRAMES);
    },
    results: (own) => showResults((tally = own), viewer.playhead.timeline?.header),
    question: (question) => {
      rematch.ask(question?.again ? question : null);
      person.ask(question?.again ? null : question);
    },
    over: () => {
      isOver = true;
      hangUp();
      person?.element.replaceChildren();
      link.textContent = "No more matches";
    },
  };
  const hangUp = listen(
    "/events",
    (event) => Object.entries(event).forEach(([topic, value]) => handlers[topic](value)),
    (isConnected) => (link.textContent = isConnected ? "" : "Connection lost"),
  );
}

const about = await (await fetch("/about")).json();
title.textContent = about.title;
document.title = `${about.title} · sparring`;
about.session ? followLive(about) : mountViewer(main, "/replay");
