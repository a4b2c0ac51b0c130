"""Frames written by hand, and ways to play the simulator."""

import json

import numpy as np

from sparring.core.game import NO_BOT, Status
from sparring.games.moba.history import matches_in
from sparring.games.moba.protocol.frames import read_frame
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.game import SimulatedGame
from sparring.games.registry import make_game
from tests.games.http.driving import FakeTrainer, setups

HOLD, RETREAT = 48, 49
RESTART = [{"hero_id": "27", "action": "RESTART"}]
TOWER, RIVAL, MINION = 8, 9, 10  # basic attacks; each skill adds 10


def at(x, z=0):
    return f"( {x}, 0, {z})"


def unit(kind, x, z=0, hp=1000, **more):
    return {"state": "in", "cfgID": str(kind), "pos": at(x, z), "hp": hp, "maxhp": 1000, "att": 50, **more}


def hero(kind, x, z=0, **more):
    skills = {f"Skill{slot}": {"ID": kind * 100 + slot * 10, "MaxCD": 1000, "canuse": True} for slot in range(4)}
    return unit(kind, x, z, speed=3500, mp=100, maxmp=100, gold=0, **skills) | more


def lane(**units):
    """Hero 27 of team 1 and hero 28 of team 0 face each other in the middle. Name units as `u40`."""
    towers = {"15": unit(964, -17110, 2080), "18": unit(974, 17110, -2080)}
    return towers | {"27": hero(101, 2000), "28": hero(102, -2000)} | {key[1:]: own for key, own in units.items()}


def frame(tick, content=None, battle=7):
    return {"wldstatic": {"ID": battle}, "wldruntime": {"State": 1, "tick": tick}, **(content or {})}


def damage(attacker, target, amount, slot=0):
    return {"atker": attacker, "tgt": target, "dmg": amount, "skillslot": slot}


def match_of(*contents, reward_delay=1):
    frames = [read_frame(json.dumps(frame(528 * (n + 1), content))) for n, content in enumerate(contents)]
    (match,) = matches_in(frames, reward_delay)
    return match


def at_random(seed=0):
    rng = np.random.default_rng(seed)

    def choose(step):
        mask = step.masks["default"]["action"]
        return {"action": (rng.random(mask.shape) + mask).argmax(2)}

    return choose


def always(choice):
    return lambda step: {"action": np.full(step.acting.shape, choice)}


def moba_trainer(choose=None, slots=4, bots=NO_BOT, **settings):
    return FakeTrainer({"name": "moba", "simulator": False, **settings}, choose or always(HOLD), slots, bots)


def play_directly(table, seeds, choose, bots=NO_BOT):
    game = make_game({"name": "moba", **table}, len(seeds))
    game.start(np.arange(len(seeds)), setups(game, seeds, bots))
    steps = []
    while len((step := game.poll(0)).matches):
        steps.append(step)
        running = step.status == Status.RUNNING
        game.send(step.matches[running], {"default": {"action": choose(step)["action"][running]}})
    return steps


def play_over_http(trainer, seed, **settings):
    """One match of the simulator, with a request for each frame."""
    game = SimulatedGame(GameSettings(**settings), [6442537685409333250])
    sent = game.begin(0, seed)
    while not (instructions := game.read(0, trainer.call("GET", "/", sent)[1]["cmd"])).restart:
        (sent,) = game.advance(np.array([0]), [instructions])
