"""Bare engine time: the CPU seconds of an engine's own stepping calls for one agent's step, under random actions."""

import pkgutil
import time
from contextlib import closing
from unittest.mock import patch

import numpy as np

from sparring.core.game import NO_BOT, Setups, Status
from sparring.games.registry import make_game

SIMULATOR_STEPS = {
    "dota": "sparring.games.dota.simulator.engine.Engine.advance",
    "moba": "sparring.games.moba.simulator.world.World.play",
    "starcraft": "sparring.games.starcraft.simulator.world.World.play",
}
ROUNDS = 3  # of which the fastest counts


def engine_seconds(config, seconds):
    name = config.game["name"]
    if name == "doom":
        from benchmarks import doom_speed

        return doom_speed.engine_seconds(config.game, seconds)
    return rocket_seconds(config, seconds) if name == "rocket" else simulator_seconds(config, seconds)


def rocket_seconds(config, seconds):
    """`step` and `set_controls` through whole matches from the preset's starts, with no callbacks and no reading.

    One arena plays them all, so it stays in the cache, as the many that a batch needs do not.
    """
    from sparring.games.rocket.actions import LOOKUP_TABLE
    from sparring.games.rocket.bindings import ActionTable, ball_state, car_state, load_meshes, rs
    from sparring.games.rocket.settings import GameSettings
    from sparring.games.rocket.starts.mix import StartMix
    from sparring.games.rocket.state import TICKS_PER_S

    settings = GameSettings(**{key: value for key, value in config.game.items() if key != "name"})
    delay, rest = settings.action_delay, settings.tick_skip - settings.action_delay
    steps = int(settings.no_touch_s * TICKS_PER_S / settings.tick_skip)  # random drivers seldom touch the ball
    action_table, rng, starts = ActionTable(), np.random.default_rng(0), StartMix(settings)
    first = action_table.add(LOOKUP_TABLE)
    load_meshes()
    arena = rs.Arena(rs.GameMode.SOCCAR)
    blue, orange = arena.add_car(0), arena.add_car(1)
    arena.step(1)  # lays out its collision grid

    def play_match():
        scene = starts.draw(rng.integers(2**31, size=1), np.zeros(1, bool), 2)
        arena.ball.set_state(ball_state(scene.ball[0].tolist()))
        for car, columns in zip((blue, orange), scene.cars[0].tolist(), strict=True):
            car.set_state(car_state(columns))
        rows = first + rng.integers(len(LOOKUP_TABLE), size=(steps, 2))
        controls = [(action_table.controls[one], action_table.controls[other]) for one, other in rows.tolist()]
        step, steer_blue, steer_orange, began = arena.step, blue.set_controls, orange.set_controls, time.thread_time()
        for one, other in controls:
            step(delay)
            steer_blue(one)
            steer_orange(other)
            step(rest)
        return (time.thread_time() - began) / (2 * steps)

    def one_round():
        times, end = [], time.thread_time() + seconds / ROUNDS
        while time.thread_time() < end:
            times.append(play_match())
        return float(np.mean(times))

    return min(one_round() for _ in range(ROUNDS))


def simulator_seconds(config, seconds):
    """The compiled step within the game, with the game's bot in as many matches as the preset gives it."""
    target, league, slots = SIMULATOR_STEPS[config.game["name"]], config.league, config.acting.matches
    step_engine, spent_s, rng = pkgutil.resolve_name(target), 0, np.random.default_rng(0)
    scripted = league.scripted / (league.latest + league.past + league.random + league.scripted)

    def timed(*arguments):
        nonlocal spent_s
        began = time.thread_time()
        step_engine(*arguments)
        spent_s += time.thread_time() - began

    def start(matches):
        count, teams = len(matches), np.array(next(iter(game.spec.modes.values())).teams)
        bots = np.where((rng.random((count, 1)) < scripted) & (teams == 1), 0, NO_BOT)
        game.start(matches, Setups(np.zeros(count, int), rng.integers(2**31, size=count), bots, np.zeros(count, bool)))

    def play():
        step = game.poll(1)
        running, decisions = step.status == Status.RUNNING, int(step.acting.sum())
        actions = {key: random_actions(view, step.masks[key], step.acting.shape, rng) for key, view in views.items()}
        game.send(step.matches[running], {key: {h: a[running] for h, a in own.items()} for key, own in actions.items()})
        if not running.all():
            start(step.matches[~running])
        return decisions

    with patch(target, timed), closing(make_game(config.game, slots)) as game:
        views = game.spec.views
        start(np.arange(slots))
        play(), play()  # compiles
        spent_s, decisions, end = 0, 0, time.thread_time() + seconds
        while time.thread_time() < end:
            decisions += play()
    return spent_s / decisions


def random_actions(view, masks, shape, rng):  # each head: [matches, seats]
    return {
        name: (rng.random((*shape, head.size), np.float32) + masks.get(name, 0)).argmax(axis=-1)
        for name, head in view.actions.items()
    }
