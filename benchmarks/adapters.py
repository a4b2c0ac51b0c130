"""What an adapter adds to a library's own time, in random play.

    python -m benchmarks.adapters

The library's own time is that of a bare loop which steps it and fetches each observation and mask.
"""

import importlib
import random
import time

import numpy as np

from sparring.core.game import NO_BOT, Setups, Status
from sparring.games.registry import make_game
from sparring.rollout.controllers import random_actions

MATCHES, POLLS = 128, 100


def adapted_seconds(name):
    """For each decision."""
    game, rng, idle = make_game({"name": name}, MATCHES), np.random.default_rng(0), np.arange(MATCHES)
    ((key, view),), seats, spent_s, decisions = game.spec.views.items(), game.spec.seats, 0, 0
    for poll in range(POLLS + 1):
        began = time.process_time()
        if len(idle):
            game.start(idle, Setups(0 * idle, poll * MATCHES + idle, np.full((len(idle), seats), NO_BOT), idle < 0))
        step = game.poll(0)
        polled, running = time.process_time(), step.status == Status.RUNNING
        masks = {head: mask[running].reshape(-1, mask.shape[-1]) for head, mask in step.masks[key].items()}
        chosen = random_actions(view, masks, running.sum() * seats, rng)
        idle, chose = step.matches[~running], time.process_time()
        game.send(step.matches[running], {key: {head: own.reshape(-1, seats) for head, own in chosen.items()}})
        if poll:  # the first one makes the environments
            spent_s, decisions = spent_s + time.process_time() - chose + polled - began, decisions + step.acting.sum()
    return spent_s / decisions


def openspiel_seconds(name):
    game = importlib.import_module("pyspiel").load_game(name)
    state, began = game.new_initial_state(), time.process_time()
    for _ in range(MATCHES * POLLS):
        state = game.new_initial_state() if state.is_terminal() else state
        state.observation_tensor()
        state.apply_action(random.choice(state.legal_actions()))
    return (time.process_time() - began) / (MATCHES * POLLS)


def pettingzoo_seconds(name):
    env, began = importlib.import_module(name).raw_env(), time.process_time()
    env.reset()
    for _ in range(MATCHES * POLLS):
        if any(env.terminations.values()):
            env.reset()
        env.step(random.choice(env.last()[0]["action_mask"].nonzero()[0]))
    return (time.process_time() - began) / (MATCHES * POLLS)


def main():
    libraries = {"openspiel": openspiel_seconds, "pettingzoo": pettingzoo_seconds}
    for name in ("openspiel:connect_four", "openspiel:chess", "pettingzoo:pettingzoo.classic.connect_four_v3"):
        library, _, target = name.partition(":")
        own_s, adapted_s = map(
            min, zip(*((libraries[library](target), adapted_seconds(name)) for _ in range(3)), strict=True)
        )
        print(
            f"{name}: {adapted_s * 1e6:.1f} µs a move, {adapted_s / own_s:.2f} times the bare loop's {own_s * 1e6:.1f}"
        )


if __name__ == "__main__":
    main()
