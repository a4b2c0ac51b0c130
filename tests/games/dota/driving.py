"""Helpers that start Dota's games and services."""

from contextlib import ExitStack, closing, contextmanager

import numpy as np

from sparring.core.game import NO_BOT, Setups, Status
from sparring.games.dota import protocol
from sparring.games.dota.base import Outcome, StepBuilder
from sparring.games.dota.rewards import DEFAULT_WEIGHTS
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.simulator.server import serve
from sparring.games.dota.world import World
from sparring.games.registry import make_game
from tests.driving import wait_until

AGENT, SCRIPTED, IDLE = NO_BOT, 0, 1
FIRST = np.array([0])
HEADS = ("kind", "x", "y", "target", "ability")


def setups(seats=(AGENT, AGENT), seeds=(0,)):
    count = len(seeds)
    return Setups(np.zeros(count, int), np.array(seeds), np.tile(seats, (count, 1)), np.zeros(count, bool))


def new_game(slots=1, **settings):
    return make_game({"name": "dota", **settings}, slots)


@contextmanager
def served(*services, **settings):
    """A game that calls these services over loopback."""
    with ExitStack() as stack:
        servers = [stack.enter_context(serve(service, "127.0.0.1", 0))[0] for service in services]
        yield stack.enter_context(closing(new_game(len(services), servers=servers, **settings)))


def next_step(game):
    return wait_until(lambda: step if len((step := game.poll(5)).matches) else None)


def chosen(count=1, **heads):
    return {name: np.full((count, 2), heads.get(name, 0)) for name in HEADS}


def random_actions(step, rng):
    actions = {name: (rng.random(mask.shape) + mask).argmax(-1) for name, mask in step.masks["default"].items()}
    return actions | {name: rng.integers(9, size=step.acting.shape) for name in "xy"}


def play_out(game, setup, decide=lambda step: chosen(len(step.matches))):
    """Yields every step of one match for each seed."""
    playing = len(setup.seed)
    game.start(np.arange(playing), setup)
    while playing:
        step = next_step(game)
        yield step
        running = step.status == Status.RUNNING
        playing -= (~running).sum()
        game.send(step.matches[running], {"default": {name: a[running] for name, a in decide(step).items()}})


def build_step(radiant, dire, before=None, **settings):
    """A step builder, and its step for these two teams' worlds."""
    builder = StepBuilder(GameSettings(**settings), 1)
    builder.assign_seats(FIRST, setups())
    builder.set_baseline(FIRST, World.join([*(before or (radiant, dire))]))
    return builder, builder.build(FIRST, World.join([radiant, dire]), np.array([Outcome.RUNNING]))


def weighted(terms):
    return {name: float(term) * weight for (name, weight), term in zip(DEFAULT_WEIGHTS.items(), terms, strict=True)}


class Replay:
    """A service that shows each team the states that it was given, the first of them in the reply to `reset`."""

    def __init__(self, radiant, dire, players=None):
        self.states = {2: [*radiant], 3: [*dire]}
        self.players = players or [{"id": n, "team_id": 2 + n // 5, "is_bot": True} for n in range(10)]
        self.calls = []

    def reset(self, config):
        self.calls.append(("reset", config))
        radiant, dire = (self.states[team].pop(0) for team in (2, 3))
        return protocol.InitialObservation(world_state_radiant=radiant, world_state_dire=dire, players=self.players)

    def observe(self, request):
        self.calls.append(("observe", request))
        if not self.states[request.team_id]:
            return protocol.Observation(status=protocol.Reply.DIRE_WIN)
        return protocol.Observation(status=protocol.Reply.OK, world_state=self.states[request.team_id].pop(0))

    def act(self, request):
        self.calls.append(("act", request))
        return protocol.Empty()

    def close(self):
        pass
