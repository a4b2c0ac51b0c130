"""Drives one match of a batched game by hand."""

from typing import Any

import numpy as np

from sparring.core.game import NO_BOT, Game, Setups, Step
from sparring.core.spec import dtype_of


def start(game: Game, seeds: Any = (0,), mode: int = 0, bots: Any = NO_BOT) -> Step:
    count = len(seeds)
    seat_bots = np.broadcast_to(bots, (count, game.spec.seats))
    game.start(np.arange(count), Setups(np.full(count, mode), np.array(seeds), seat_bots, np.zeros(count, bool)))
    return game.poll(0)


def move(game: Game, action: Any = None, **heads: Any) -> Step:
    """Send these values for the match in slot 0: one for all seats, or one a seat."""
    heads = {"action": action, **heads}
    actions = {
        key: {
            name: np.broadcast_to(heads[name], (1, game.spec.seats, *head.shape)).astype(dtype_of(head))
            for name, head in view.actions.items()
        }
        for key, view in game.spec.views.items()
    }
    game.send(np.array([0]), actions)
    return game.poll(0)


def seen(step: Step, seat: int, name: str = "observation", view: str = "default") -> list[Any]:
    return step.observations[view][name][0, seat].tolist()


def legal(step: Step, seat: int, head: str = "action") -> list[int]:
    return np.flatnonzero(step.masks["default"][head][0, seat]).tolist()
