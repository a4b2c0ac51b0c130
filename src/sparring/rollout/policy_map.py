"""The players that may be seated in a game, with the controller and the view for each of their seats."""

import zlib
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from sparring.core.game import NO_BOT, OWN_VIEW, Game, SupportsExtraViews, extra_view_name
from sparring.core.spec import View
from sparring.rollout.controllers import NOBODY, Controller, SeatedPlayer


class PolicyMap:
    """Players and controllers go by numbers, so that arrays can hold them. Shapes: E players, S seats."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self.views = dict(game.spec.views)  # and the extra ones
        self.names: dict[int, str] = {}  # of the players
        self.controllers: dict[int, tuple[Controller, str]] = {}  # each with its view
        self.seat_controllers = np.full((0, len(game.spec.modes), game.spec.seats), NOBODY)  # [E, modes, S]
        self.bots, self.extra_views = np.full(0, NO_BOT), np.full(0, OWN_VIEW)  # [E]
        self.tags = np.zeros(0, np.uint32)  # [E] of the names: the same in every process

    def add_view(self, table: Mapping[str, Any]) -> tuple[int, View] | None:
        """As `SupportsExtraViews.add_view`, or None if the game supports no extra views."""
        if not isinstance(self._game, SupportsExtraViews):
            return None
        number, view = self._game.add_view(table)
        if number != OWN_VIEW:
            self.views[extra_view_name(number)] = view
        return number, view

    def add(self, seated: SeatedPlayer) -> int:
        spec, number = self._game.spec, next(free for free in count() if free not in self.names)
        self.names[number] = seated.name
        if number == len(self.bots):
            self.bots, self.extra_views = np.append(self.bots, NO_BOT), np.append(self.extra_views, OWN_VIEW)
            self.tags = np.pad(self.tags, (0, 1))
            self.seat_controllers = np.pad(self.seat_controllers, ((0, 1), (0, 0), (0, 0)))
        self.bots[number], self.extra_views[number] = seated.bot, seated.view
        self.tags[number] = zlib.crc32(seated.name.encode(errors="replace"))
        numbers = []
        for key, view in seated.view_names(spec).items():
            numbers.append(next(free for free in count() if free not in self.controllers))
            self.controllers[numbers[-1]] = (seated.controllers[key], view)
        self.seat_controllers[number] = seated.seat_table(spec, numbers)
        return number

    def remove(self, seated: int) -> None:
        """It must be in no running match."""
        del self.names[seated]
        for number in set(self.seat_controllers[seated].flat) - {NOBODY}:
            del self.controllers[number]
