"""Players with another observation, action table or pace than the game's. Shapes: M matches, S seats, C cars.

A guest decides once in `period` of the game's steps. Its new controls take hold after its own delay, to the tick: in
the step numbered `wait` since the decision, after `delay` ticks of that step.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import OWN_VIEW, Step, guest_view
from sparring.core.spec import View
from sparring.games.rocket.bindings import Gearbox
from sparring.games.rocket.observations.cropping import nearest_cars
from sparring.games.rocket.settings import CARS, GameSettings, ViewSettings
from sparring.games.rocket.state import Scene
from sparring.games.rocket.views import Viewpoint
from sparring.settings import parse_settings


@dataclass(frozen=True)
class Guest:
    viewpoint: Viewpoint
    first_control: int  # where its table begins in the gearbox


class Guests:
    def __init__(self, settings: GameSettings, gearbox: Gearbox, slots: int, seats: int) -> None:
        self.admitted: list[Guest] = []
        self.views = np.full((slots, seats), OWN_VIEW)
        self._settings = settings
        self._gearbox = gearbox
        # The period, wait and delay of each guest, and last, where OWN_VIEW points, those of all other seats.
        self._paces = np.array([[1, 0, settings.action_delay]])

    def add(self, table: Mapping[str, Any]) -> tuple[int, View] | None:
        """None if a player of this table sees and acts as the game's own do."""
        own = self._settings
        keys = {"modes": own.modes} | {key: table[key] for key in ViewSettings.model_fields if key in table}
        try:
            settings = parse_settings(ViewSettings, keys, "game.")
        except SparringError as error:
            raise GameError(f"the player's settings are not valid: {error}") from None
        if settings.view_keys == own.view_keys:
            return None
        for number, guest in enumerate(self.admitted):
            if guest.viewpoint.settings.view_keys == settings.view_keys:
                return number, guest.viewpoint.view
        period, spare = divmod(settings.tick_skip, own.tick_skip)
        if spare:
            raise GameError(
                f"the player decides every {settings.tick_skip} ticks, which is not a multiple of this game's "
                f"{own.tick_skip}; set game.tick_skip to a number that divides {settings.tick_skip}"
            )
        viewpoint = Viewpoint(settings, [min(CARS[mode], 2 * settings.observed_team) for mode in own.modes])
        wait = max(settings.action_delay - 1, 0) // own.tick_skip
        self._paces = np.insert(self._paces, -1, [period, wait, settings.action_delay - wait * own.tick_skip], axis=0)
        self.admitted.append(Guest(viewpoint, self._gearbox.add(viewpoint.table)))
        return len(self.admitted) - 1, viewpoint.view

    def are_in(self, slots: np.ndarray) -> bool:
        return bool(self.admitted) and bool((self.views[slots] != OWN_VIEW).any())

    def seat(self, slots: np.ndarray, views: np.ndarray | int) -> None:
        if np.min(views) < OWN_VIEW or np.max(views) >= len(self.admitted):
            raise GameError("a seat has a view that this game does not know; take its number from add_view")
        self.views[slots] = views

    def timing(self, slots: np.ndarray, steps: np.ndarray, cars: int) -> tuple[np.ndarray, np.ndarray]:  # [M, C] twice
        """In the step after `steps` [M]: whether a seat's latest choice is due by its end, and after how many ticks."""
        period, wait, delay = self._paces[self.views[slots, :cars]].transpose(2, 0, 1)
        phase = steps[:, None] % period
        return phase >= wait, np.where(phase == wait, delay, self._settings.action_delay)

    def observe(self, step: Step, rows: np.ndarray, scene: Scene, steps: np.ndarray) -> None:
        """Fill in what guests see in these rows of `step`, and stop those that are between decisions from acting."""
        views = self.views[step.matches[rows]]
        step.acting[rows] &= steps[:, None] % self._paces[views, 0] == 0
        looking = np.where(step.acting[rows], views, OWN_VIEW)
        for number in np.unique(looking[looking != OWN_VIEW]).tolist():
            viewpoint, name = self.admitted[number].viewpoint, guest_view(number)
            if name not in step.observations:
                step.observations[name], step.masks[name] = viewpoint.blank(*step.acting.shape), {}
            matches, seats = np.nonzero(looking == number)
            if scene.cars.shape[1] > 2 * viewpoint.padding:
                seen, own_seats = nearest_cars(scene[matches], seats, viewpoint.padding)
                own_rows = np.arange(len(matches))
            else:
                distinct, own_rows = np.unique(matches, return_inverse=True)
                seen, own_seats = scene[distinct], seats
            np.minimum(seen.boost, 100, out=seen.boost)  # it has never seen the mark of infinite boost
            for key, array in viewpoint.observe(seen).items():
                step.observations[name][key][rows[matches], seats] = array[own_rows, own_seats]
