"""The players that may be seated in a game, with the controller and the view for each of their seats."""

import zlib
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from sparring.core.game import NO_BOT, OWN_VIEW, Game, TakesGuests, guest_view
from sparring.core.spec import View
from sparring.rollout.controllers import Controller, Entrant

NOBODY = -1


class Cast:
    """Entrants and controllers go by numbers, so that arrays can hold them. Shapes: E entrants, S seats."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self.views = dict(game.spec.views)  # and those of guests
        self.names: dict[int, str] = {}  # of the entrants
        self.controllers: dict[int, tuple[Controller, str]] = {}  # each with its view
        self.seat_controllers = np.full((0, len(game.spec.modes), game.spec.seats), NOBODY)  # [E, modes, S]
        self.bots, self.guest_views = np.full(0, NO_BOT), np.full(0, OWN_VIEW)  # [E]
        self.tags = np.zeros(0, np.uint32)  # [E] of the names: the same in every process

    def add_view(self, table: Mapping[str, Any]) -> tuple[int, View] | None:
        """As `TakesGuests.add_view`, or None if the game takes no guests."""
        if not isinstance(self._game, TakesGuests):
            return None
        number, view = self._game.add_view(table)
        if number != OWN_VIEW:
            self.views[guest_view(number)] = view
        return number, view

    def admit(self, entrant: Entrant) -> int:
        spec, number = self._game.spec, next(free for free in count() if free not in self.names)
        self.names[number] = entrant.name
        if number == len(self.bots):
            self.bots, self.guest_views = np.append(self.bots, NO_BOT), np.append(self.guest_views, OWN_VIEW)
            self.tags = np.pad(self.tags, (0, 1))
            self.seat_controllers = np.pad(self.seat_controllers, ((0, 1), (0, 0), (0, 0)))
        self.bots[number], self.guest_views[number], self.seat_controllers[number] = entrant.bot, entrant.view, NOBODY
        self.tags[number] = zlib.crc32(entrant.name.encode(errors="replace"))
        modes, numbers = list(spec.modes.values()), {}
        for (mode, seat), key in entrant.seat_keys(spec).items():
            if key not in numbers:
                numbers[key] = next(free for free in count() if free not in self.controllers)
                view = spec.view_of(modes[mode], seat) if entrant.view == OWN_VIEW else guest_view(entrant.view)
                self.controllers[numbers[key]] = (entrant.controllers[key], view)
            self.seat_controllers[number, mode, seat] = numbers[key]
        return number

    def dismiss(self, entrant: int) -> None:
        """It must be in no running match."""
        del self.names[entrant]
        for number in set(self.seat_controllers[entrant].flat) - {NOBODY}:
            del self.controllers[number]
