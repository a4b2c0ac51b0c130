"""Calls a server as a game would."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from sparring.core.game import NO_BOT, Setups, Status
from sparring.games.registry import make_game
from tests.servers import free_port


def request(port, method, path, body=None, headers=None):
    """The status, and the reply as data if it is JSON."""
    body = json.dumps(body) if isinstance(body, dict) else body
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=90)) as connection:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        text = reply.read().decode()
    return reply.status, json.loads(text) if "json" in reply.getheader("Content-Type", "") else text


def is_alive(port):
    try:
        return request(port, "HEAD", "/")[0] == 200
    except OSError:
        return False


def setups(game, seeds, bots=NO_BOT):
    count = len(seeds)
    bots = np.broadcast_to(bots, (count, game.spec.seats))
    return Setups(np.zeros(count, int), np.array(seeds), bots, np.zeros(count, bool))


class FakeTrainer:
    """Plays the trainer's part for a game that is called, and keeps every step."""

    def __init__(self, table, choose, slots=4, bots=NO_BOT):
        self.port = free_port()
        self.game = make_game({**table, "port": self.port}, slots)
        self.steps, self.requests, self.samples = [], [], {}
        self._choose, self._bots = choose, bots
        self._clients = ThreadPoolExecutor(8)
        self.game.start(np.arange(slots), setups(self.game, range(slots), bots))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.game.close()
        self._clients.shutdown()

    def submit(self, *arguments, **more):
        return self._clients.submit(request, self.port, *arguments, **more)

    def call(self, *arguments, **more):
        future = self.submit(*arguments, **more)
        while not future.done():
            self.poll()
        return future.result()

    def poll(self):
        step = self.game.poll(0.001)
        self.requests += step.requests
        for name, values in step.samples.items():
            self.samples.setdefault(name, []).append(values)
        if len(step.matches):
            self.steps.append(step)
            running = step.status == Status.RUNNING
            chosen = {name: array[running] for name, array in self._choose(step).items()}
            self.game.send(step.matches[running], {"default": chosen})
            self.game.start(step.matches[~running], setups(self.game, step.matches[~running], self._bots))

    @property
    def statuses(self):
        return [Status(status) for step in self.steps for status in step.status]
