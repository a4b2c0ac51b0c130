"""Battles as arrays, the same from the simulator as from a server. Shapes: M battles, S units.

A moment [M, S] holds only what a frame tells, rounded as a frame rounds it. Orders [M, S] are commands to its units.
"""

from typing import NamedTuple, Protocol

import numpy as np

from sparring.games.common.phases import Backend

NOBODY = -1
# Positions are in pixels. A dead unit keeps its kind and team, has NOBODY as its target, and is otherwise 0.
SEEN = np.dtype(
    [(name, np.float32) for name in ("x", "y", "velocity_x", "velocity_y", "health", "shield", "cooldown")]
    + [(name, np.int32) for name in ("kind", "team", "target")]
)
# `type` is a `UnitCommandType`, and `x` and `y` are in walktiles. Attacks are sent as protected commands.
ORDER = np.dtype([(name, np.int32) for name in ("type", "target", "x", "y")])


class News(NamedTuple):
    matches: np.ndarray  # [M] slots
    moment: np.ndarray  # [M, S]
    failed: np.ndarray  # [M] bool: the battle was lost with its server, and its moment means nothing


class Battles(Backend, Protocol):
    """Where battles are fought. After `start` or `send`, a battle comes back in one later `poll`."""

    def start(self, matches: np.ndarray, seeds: np.ndarray, bots: np.ndarray, rated: np.ndarray) -> None:
        """`bots` [M, 2] is the bot that plays the whole of each team, or NO_BOT."""

    def send(self, matches: np.ndarray, orders: np.ndarray) -> None: ...

    def poll(self, timeout: float) -> News: ...
