// The page of `sparring watch`: one replay, or the stream of live matches.

import { fill, h } from "../dom.js";
import { Keys } from "./keys.js";
import { Moves } from "./moves.js";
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

function showResults({ first, second, wins, draws, losses }) {
  const drawn = draws > 0 && h("span", { class: "muted" }, `${draws} drawn`);
  fill(results, h("span", {}, first), h("b", {}, `${wins} – ${losses}`), h("span", {}, second), drawn);
}

function followLive({ session, person: role }) {
  const person = role && (role.legend ? new Keys(role.legend, post) : new Moves(post));
  const viewer = new Viewer(main, { live: true, person });
  viewer.say("Waiting for the first match…");
  const source = new EventSource("/events");
  let timeline;
  const handlers = {
    session: (own) => own !== session && location.reload(), // another `watch` has taken over the port
    header: (header) => viewer.offer((timeline = new Timeline(header))),
    frame: ({ number, frame, totals }) => {
      timeline.put(number, frame, totals);
      timeline.keepNewest(MAX_FRAMES);
    },
    results: showResults,
    question: (question) => person.ask(question),
    over: () => {
      isOver = true;
      source.close();
      if (person) person.element.hidden = true;
      link.textContent = "No more matches";
    },
  };
  source.onmessage = ({ data }) => Object.entries(JSON.parse(data)).forEach(([topic, value]) => handlers[topic](value));
  source.onopen = () => (link.textContent = "");
  source.onerror = () => (link.textContent = "Connection lost");
}

const about = await (await fetch("/about")).json();
title.textContent = about.title;
document.title = `${about.title} · sparring`;
about.session ? followLive(about) : mountViewer(main, "/replay");
