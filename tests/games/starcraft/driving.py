import hashlib
import threading
from contextlib import contextmanager

import numpy as np
import zmq

from sparring.core.game import NO_BOT, Setups
from sparring.games.registry import make_game
from sparring.games.starcraft import Client, commands
from sparring.games.starcraft.commands import Code
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.simulator.server import serving

MARINE, WRAITH, ZERGLING, ZEALOT, DRAGOON = 0, 8, 37, 65, 66


def starcraft(slots=1, **settings):
    return make_game({"name": "starcraft", **settings}, slots)


def start(game, seeds, bots=(NO_BOT, NO_BOT), slots=None):
    """`bots` has one entry a team."""
    count, teams = len(seeds), list(game.spec.modes["battle"].teams)
    seats = np.tile(np.take(bots, teams), (count, 1))
    setups = Setups(np.zeros(count, int), np.array(seeds), seats, np.zeros(count, bool))
    game.start(np.arange(count) if slots is None else np.array(slots), setups)


def next_step(game):
    for _ in range(600):
        if len((step := game.poll(0.1)).matches):
            return step
    raise AssertionError("no battle came back")


def send(game, step, actions):
    running = step.status == 0
    game.send(step.matches[running], {"default": {"order": np.broadcast_to(actions, step.acting.shape)[running]}})


def random_actions(step, rng, attack_bias=0.0):
    masks = step.masks["default"]["order"]
    return ((rng.random(masks.shape) + attack_bias * (np.arange(masks.shape[2]) >= 9)) * masks).argmax(2)


def simulator(port=0, seeds=None, peer_timeout_s=60, **settings):
    return serving(GameSettings(**settings), "127.0.0.1", port, seeds=seeds, peer_timeout_s=peer_timeout_s)


def combine(frames):
    return commands.command(Code.SET_COMBINE_FRAMES, frames)


@contextmanager
def connected(address, **options):
    with Client(address, **options) as client:
        client.connect()
        yield client


@contextmanager
def canned_server(replies):
    """Gives its address, and the requests that it has had. After its last reply it is silent."""
    requests, stop = [], threading.Event()

    def serve():
        for reply in replies:
            while not socket.poll(20):
                if stop.is_set():
                    return
            requests.append(socket.recv())
            socket.send_multipart(reply if isinstance(reply, list) else [reply])

    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.linger = 0
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield f"127.0.0.1:{port}", requests
        finally:
            stop.set()
            thread.join()


def sha256(layer):
    return hashlib.sha256(bytes(layer)).hexdigest()


def as_expected(frame):
    """A frame in the form that expected.json gives."""

    def unit(one):
        return one._asdict() | {"orders": [list(order) for order in one.orders], "command": list(one.command)}

    def action(one):
        return one._asdict() | {"action": list(one.action)}

    return frame._asdict() | {
        "creep_map": list(frame.creep_map),
        "bullets": [list(bullet) for bullet in frame.bullets],
        "units": {str(player): [unit(one) for one in units] for player, units in frame.units.items()},
        "actions": {str(player): [action(one) for one in actions] for player, actions in frame.actions.items()},
        "resources": {str(player): resources._asdict() for player, resources in frame.resources.items()},
    }
