"""Seats players whose observation, action table or pace is not the game's. Shapes: M matches, S seats, C cars.

Each seat decides at the multiples of its own tick skip, and its new controls take hold after its own delay. A match
stops wherever a seat decides, so it may play one step of the game in several parts.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import OWN_VIEW, Step, extra_view_name
from sparring.core.spec import View
from sparring.games.rocket.bindings import ActionTable
from sparring.games.rocket.settings import BOT_VIEW, CARS, GameSettings, ViewSettings
from sparring.games.rocket.state import Events, Scene
from sparring.games.rocket.views import PlayerInterface
from sparring.settings import parse_settings

_BOT = -2  # in place of a view: the scripted bot, when the game's pace differs from the bot's


@dataclass(frozen=True)
class ExtraView:
    interface: PlayerInterface
    first_control: int  # where its `controls` begin in the joined action table


class ExtraViews:
    def __init__(self, settings: GameSettings, action_table: ActionTable, slots: int, seats: int) -> None:
        self.added: list[ExtraView] = []
        self.views = np.full((slots, seats), OWN_VIEW)
        self._settings = settings
        self._action_table = action_table
        # The tick skip and delay of each extra view. The last two rows are for the negative indices _BOT and OWN_VIEW.
        bot, own = (BOT_VIEW["tick_skip"], BOT_VIEW["action_delay"]), (settings.tick_skip, settings.action_delay)
        self._paces = np.array([bot, own])
        self._bot_has_own_pace = bot != own

    def add(self, table: Mapping[str, Any]) -> tuple[int, View] | None:
        """The number and the view for a player of `table`, or None if that view is the game's."""
        own = self._settings
        keys = {"modes": own.modes} | {key: table[key] for key in ViewSettings.model_fields if key in table}
        try:
            settings = parse_settings(ViewSettings, keys, "game.")
        except SparringError as error:
            raise GameError(f"the player's settings are not valid: {error}") from None
        if settings.view_keys == own.view_keys:
            return None
        for number, extra in enumerate(self.added):
            if extra.interface.settings.view_keys == settings.view_keys:
                return number, extra.interface.view
        interface = PlayerInterface(settings, [min(CARS[mode], 2 * settings.observed_team) for mode in own.modes])
        self._paces = np.insert(self._paces, _BOT, [settings.tick_skip, settings.action_delay], axis=0)
        self.added.append(ExtraView(interface, self._action_table.add(np.concatenate(interface.controls))))
        return len(self.added) - 1, interface.view

    def any_in(self, slots: np.ndarray) -> bool:
        return (bool(self.added) or self._bot_has_own_pace) and bool((self.views[slots] != OWN_VIEW).any())

    def seat(self, slots: np.ndarray, views: np.ndarray | None, bots: np.ndarray) -> None:  # [M], [M, S] twice
        if views is not None and (views.min() < OWN_VIEW or views.max() >= len(self.added)):
            raise GameError("a seat has a view that this game does not know; take its number from add_view")
        self.views[slots] = OWN_VIEW if views is None else views
        if self._bot_has_own_pace:
            self.views[slots] = np.where(bots, _BOT, self.views[slots])

    def deciding(self, slots: np.ndarray, ticks: np.ndarray) -> np.ndarray:  # [M, S]
        return ticks[:, None] % self._paces[self.views[slots], 0] == 0

    def timing(self, slots: np.ndarray, ticks: np.ndarray, cars: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For matches at `ticks` [M], returns three arrays.

        They are the ticks until each match next stops [M], whether each seat's latest action takes hold by then [M, C],
        and after how many ticks it does [M, C].
        """
        own = self._settings
        skips, delays = self._paces[self.views[slots, :cars]].transpose(2, 0, 1)
        phases = ticks[:, None] % skips
        spans = np.minimum((skips - phases).min(axis=1), own.tick_skip - ticks % own.tick_skip)
        waits = delays - phases
        due = waits <= spans[:, None]
        # For controls that stay as they are any tick will do, and the game's own is the quickest to play.
        return spans, due, np.where(due & (waits >= 0), waits, np.minimum(own.action_delay, spans)[:, None])

    def observe(self, step: Step, rows: np.ndarray, scene: Scene, ticks: np.ndarray) -> None:
        """Fill in the extra views in these rows of `step`. Seats that are between decisions do not act."""
        views = self.views[step.matches[rows]]
        step.acting[rows] &= self.deciding(step.matches[rows], ticks)
        looking = np.where(step.acting[rows], views, OWN_VIEW)
        for number in np.unique(looking[looking != OWN_VIEW]).tolist():
            interface, name = self.added[number].interface, extra_view_name(number)
            if name not in step.observations:
                step.observations[name] = interface.blank(*step.acting.shape)
                step.masks[name] = interface.blank_masks(*step.acting.shape)
            matches, seats = np.nonzero(looking == number)
            for filled, built in zip(
                (step.observations, step.masks), interface.inputs(scene, matches, seats), strict=True
            ):
                for key, array in built.items():
                    filled[name][key][rows[matches], seats] = array


class PartialSteps:
    """Joins the parts in which a match with extra views plays one step of the game.

    Rewards and endings are worked out for whole steps, so they do not depend on the pace of the opponents.
    """

    def __init__(self, slots: int, cars: int, tick_skip: int) -> None:
        self._tick_skip = tick_skip
        self._before = Scene.zeros(slots, cars)
        self._counts = np.zeros((3, slots, cars), np.float32)  # touches, demos and demoed

    def begin(self, slots: np.ndarray, ticks: np.ndarray, scene: Scene) -> None:
        """Call it before playing a part from `scene`, at `ticks` [M]."""
        rows = np.flatnonzero(ticks % self._tick_skip == 0)
        self._before[slots[rows]], self._counts[:, slots[rows]] = scene[rows], 0

    def end(self, slots: np.ndarray, ticks: np.ndarray, events: Events) -> tuple[np.ndarray, Scene, Events]:
        """Returns the rows whose step is now complete, the scene that each step began from, and all its events."""
        self._counts[:, slots] += events.touches, events.demos, events.demoed
        rows = np.flatnonzero(ticks % self._tick_skip == 0)
        touches, demos, demoed = self._counts[:, slots[rows]]
        return rows, self._before[slots[rows]], Events(touches, demos, demoed, events.since_touch_s[rows])
