"""Small games for `sparring watch`, and helpers that run it and read what it shows."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from http.client import HTTPConnection
from itertools import islice, takewhile
from unittest import mock

import numpy as np
from websockets.sync.client import connect

from sparring import Box, Categorical, Picture, Sketch, Stage, Turn, Vector, simple_spec
from sparring.cli.main import build_parser
from sparring.viewer.live_matches import open_live_matches
from tests.driving import wait_until
from tests.replay_files import write_replay
from tests.servers import free_port

WALK = "tests.viewer.driving:Walk"
OPEN_MOVE = ".viewer-moves button[aria-disabled=false]:visible"  # they are filled in before their match is shown


class Walk:
    """In real time, each seat steps along a line and earns its steps. The team that ends further right wins."""

    def __init__(self, frames=5, teams=(0, 1), frame_s=0.02):
        self.frames, self.frame_s = frames, frame_s
        self.spec = simple_spec(
            observation=Vector(1), action=Categorical(2), players=len(teams), teams=teams, bots=("scripted",)
        )
        self.seats = range(len(teams))

    def reset(self, seed):
        self.time, self.places = 0, np.zeros(len(self.seats))
        return Turn({seat: self.places[[seat]] for seat in self.seats})

    def step(self, actions):
        steps = [actions[seat] for seat in self.seats]
        self.time, self.places = self.time + 1, self.places + steps
        seen = {seat: self.places[[seat]] for seat in self.seats}
        return Turn(seen, rewards=steps, terminated=self.time == self.frames)

    def bot(self, name, seat):
        return 1

    def stage(self):
        return Stage((-1, -1, self.frames + 1, len(self.seats)))

    def scene(self):
        boxes = [Box(x, seat, 1, 0.5, id=seat, seat=seat) for seat, x in enumerate(self.places)]
        return Sketch(boxes, seconds=self.time * self.frame_s)

    def key_legend(self):
        return {"step": ("KeyD", "PadA")}

    def action_for_keys(self, seat, held):
        return {"action": int(bool(held))}


class FirstPerson(Walk):
    def scene(self):
        pictures = [Picture(np.zeros((4, 4, 3), np.uint8), seat) for seat in self.seats]
        return Sketch(pictures=pictures, seconds=self.time * self.frame_s)


class Keyless(Walk):
    key_legend = None


class Market:
    """One turn with two heads: pass, or buy one of two items out of three. The board's stall can be clicked."""

    spec = simple_spec(
        observation=Vector(1), action={"verb": Categorical(2), "item": Categorical(3, when=("verb", (1,)))}
    )

    def reset(self, seed):
        self.bought = "nothing"
        return Turn({0: np.zeros(1)}, masks={0: {"item": np.array([False, True, True])}})

    def step(self, actions):
        self.bought = self.name_choices(0, "item", [actions[0]["item"]])[0] if actions[0]["verb"] else "nothing"
        return Turn(rewards=[actions[0]["verb"], 0], terminated=True)

    def name_choices(self, seat, head, choices):
        names = {"verb": ["pass", "buy"], "item": ["axe", "bow", "<b>cap</b>"]}[head]
        return [names[choice] for choice in choices]

    def stage(self):
        return Stage((-2, -1, 2, 1))

    def scene(self):
        return Sketch([Box(0, 0, 1, 1, label="bow")], caption=f"bought {self.bought}")


class Secretive(Market):
    spec = replace(Market.spec, hidden_information=True)


class Watch:
    """The command, in a thread of this process."""

    def __init__(self, port, stop, future):
        self.port, self.url, self._stop, self._future = port, f"http://127.0.0.1:{port}/", stop, future

    def result(self):
        return self._future.result(timeout=90)

    def interrupt(self):
        self._stop.set()
        return self.result()

    def is_listening(self):
        if self._future.done():
            self.result()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def watching(*arguments, result_s=0.05):
    port, stop = free_port(), threading.Event()
    parsed = build_parser().parse_args(["watch", *map(str, arguments), f"--port={port}", "--no-browser"])
    with (
        mock.patch("sparring.api.stop_on_signal", lambda: nullcontext(stop)),
        mock.patch.multiple("sparring.viewer.playback", TURN_S=0.01, RESULT_S=result_s),
        ThreadPoolExecutor(1) as pool,
    ):
        watch = Watch(port, stop, pool.submit(parsed.command.run, parsed))
        try:
            wait_until(watch.is_listening)
            yield watch
        finally:
            watch.interrupt()


@contextmanager
def listening(port):
    """An iterator of (topic, data), until the last match is over."""
    with connect(f"ws://127.0.0.1:{port}/events", proxy=None, max_size=None, max_queue=None) as stream:
        events = (json.loads(message).popitem() for message in iter(lambda: stream.recv(90), None))
        yield takewhile(lambda event: event[0] != "over", events)


def next_on(events, topic, condition=bool):
    return next(data for own, data in events if own == topic and condition(data))


def post(port, path, body):
    with closing(HTTPConnection("127.0.0.1", port, timeout=90)) as connection:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, json.loads(response.read()).get("error")


def live_matches(first, second, game=None, settings=None, mode=None, seed=0):
    options = {"game": game, "seed": seed, "mode": mode, "greedy": False, "settings": settings or {}}
    return open_live_matches([str(first), str(second)], threading.Event(), **options)


def capture(path, *players, frames, **options):
    """Stores the first frames of a match."""
    with live_matches(*players, **options) as matches, closing(matches.play(1)) as played:
        match = next(played)
        write_replay(path, match.live.header, islice(match.frames, frames))
    return path


def scrub(page, frame):
    page.get_by_label("Position").fill(str(frame))
    page.wait_for_selector(f".viewer[data-frame='{frame}'] [aria-label=Play]")


def _on_field(page, bounds, x, y, sizes):
    """A place in the game's units, as a pixel. The field is centred, and as large as fits."""
    left, bottom, right, top = bounds
    width, height = page.evaluate(f"(c = document.querySelector('.viewer-field'), [{sizes}])")
    scale = min(width / (right - left), height / (top - bottom))
    return [int(width / 2 + (x - (left + right) / 2) * scale), int(height / 2 - (y - (bottom + top) / 2) * scale)]


def colour_at(page, bounds, x, y):
    read = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
    spot = _on_field(page, bounds, x, y, "c.width, c.height")
    return "#{:02x}{:02x}{:02x}".format(*page.locator(".viewer-field").evaluate(read, spot))


def click_at(page, bounds, x, y):
    across, down = _on_field(page, bounds, x, y, "c.clientWidth, c.clientHeight")
    page.locator(".viewer-field").click(position={"x": across, "y": down})
