"""Builds the observation and the action table that a player's settings name."""

from collections.abc import Iterable

import numpy as np

from sparring.core.game import Arrays
from sparring.core.spec import Categorical, Entities, Input, Vector, View
from sparring.games.rocket.actions import BUTTONS, LOOKUP_TABLE, TABLES, nearest_rows
from sparring.games.rocket.masking import ActionMasks
from sparring.games.rocket.mirroring import CONTROL_SIGNS, is_mirrored, mirrored_view
from sparring.games.rocket.observations import builder_for, by_name
from sparring.games.rocket.observations.cropping import nearest_cars
from sparring.games.rocket.own_code import OwnFunction
from sparring.games.rocket.rng import BatchedRng
from sparring.games.rocket.settings import ViewSettings
from sparring.games.rocket.starts.basic import random
from sparring.games.rocket.state import CONTROLS, Scene

HEAD = "controls"
_MOST_ACTIONS = 4096
_MOST_INPUTS = 65536
_TRIAL_MATCHES = 5  # unlike any number of cars, so that swapped axes show


class PlayerInterface:
    """How a player sees and acts."""

    def __init__(self, settings: ViewSettings, cars: Iterable[int]) -> None:
        """`cars` holds the number of cars in each mode that it will see."""
        self.settings = settings
        self.padding = settings.observed_team
        self.table = _table_of(settings.actions)
        # What each row does to a car: as it is, and in a mirrored match.
        self.controls = np.stack([self.table, self.table * CONTROL_SIGNS + 0 if settings.mirror_view else self.table])
        self._nearest = np.stack([nearest_rows(own, LOOKUP_TABLE) for own in self.controls])  # [2, 90]
        self._masks = ActionMasks(self.table) if settings.mask_actions else None
        self._build = builder_for(settings.view_keys) or OwnFunction("observation", settings.observation)
        self._shapes: dict[str, tuple[int, ...]] = {}
        for count in cars:
            self._shapes = _shapes_of(self.observe(random(BatchedRng(np.arange(_TRIAL_MATCHES)), count)))
        normalise = settings.observation != "nexto"
        inputs: dict[str, Input] = {
            name: Vector(shape[0], normalise) if len(shape) == 1 else Entities(shape[0], shape[1], normalise)
            for name, shape in self._shapes.items()
        }
        self.view = View(inputs, {HEAD: Categorical(len(self.table), masked=settings.mask_actions)})

    def blank(self, matches: int, seats: int) -> Arrays:
        return {name: np.zeros((matches, seats, *shape), np.float32) for name, shape in self._shapes.items()}

    def blank_masks(self, matches: int, seats: int) -> Arrays:
        return {name: np.zeros((matches, seats, size), bool) for name, size in self.view.masks.items()}

    def masks(self, scene: Scene) -> Arrays:  # head: [M, C, actions]
        return {HEAD: self._masks.masks(scene)} if self._masks else {}

    def allowed(self, rows: np.ndarray, scene: Scene) -> np.ndarray:  # [M, C]
        """As `ActionMasks.allowed`."""
        return self._masks.allowed(rows, scene) if self._masks else rows

    def from_rlgym(self, choices: np.ndarray, scene: Scene) -> np.ndarray:  # [M, C]
        """For rows of RLGym's table, those of its own that do most nearly the same."""
        return self._nearest[is_mirrored(scene).astype(np.intp)[:, None], choices]

    def observe(self, scene: Scene) -> Arrays:  # name: [M, C, ...]
        built = by_name(self._build(mirrored_view(scene) if self.settings.mirror_view else scene, self.padding))
        return self._checked(built, scene, self._build) if isinstance(self._build, OwnFunction) else built

    def inputs(self, scene: Scene, matches: np.ndarray, seats: np.ndarray) -> tuple[Arrays, Arrays]:  # [n] twice
        """The observations and masks [n, ...] of some cars, in a game that has other settings than this player's."""
        if scene.cars.shape[1] > 2 * self.padding:
            (seen, seats), rows = nearest_cars(scene[matches], seats, self.padding), np.arange(len(matches))
        else:
            distinct, rows = np.unique(matches, return_inverse=True)
            seen = scene[distinct]
        np.minimum(seen.boost, 100, out=seen.boost)  # the player was not trained on ENDLESS_BOOST
        observations = {name: array[rows, seats] for name, array in self.observe(seen).items()}
        return observations, {name: array[rows, seats] for name, array in self.masks(seen).items()}

    def _checked(self, parts: Arrays, scene: Scene, own: OwnFunction) -> Arrays:
        built = {name: own.numbers(part) for name, part in parts.items()}
        lead = scene.cars.shape[:2]
        if not built or not all(isinstance(name, str) and name.isidentifier() for name in built):
            raise own.fault("must return an array, or a dict of arrays whose keys are plain names")
        for array in built.values():
            if array.shape[:2] != lead or array.ndim not in (3, 4) or not 0 < array[0, 0].size <= _MOST_INPUTS:
                raise own.fault(
                    f"gave the shape {list(array.shape)} for {lead[0]} matches of {lead[1]} cars; it must be [matches, "
                    f"cars, size] or [matches, cars, rows, features], with 1 to {_MOST_INPUTS} numbers a car"
                )
        if self._shapes and _shapes_of(built) != self._shapes:
            raise own.fault(
                f"gave each of {lead[1]} cars {_shapes_of(built)}, but earlier {self._shapes}; "
                "fill the places of absent cars with zeros, so that every mode has the same size"
            )
        return built


def _shapes_of(observations: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape[2:] for name, array in observations.items()}


def _table_of(name: str) -> np.ndarray:
    if name in TABLES:
        return TABLES[name]
    function = OwnFunction("actions", name)
    table = function.numbers(function())
    if table.ndim != 2 or table.shape[1] != len(CONTROLS) or not 1 <= len(table) <= _MOST_ACTIONS:
        raise function.fault(
            f"gave the shape {list(table.shape)}; it must have 1 to {_MOST_ACTIONS} rows of {', '.join(CONTROLS)}"
        )
    wrong = (np.abs(table) > 1).any(axis=1) | ~np.isin(table[:, -len(BUTTONS) :], (0, 1)).all(axis=1)
    if wrong.any():
        raise function.fault(
            f"has {table[wrong.argmax()].tolist()} in row {wrong.argmax()}; axes must be from -1 to 1, "
            f"and {', '.join(BUTTONS)} 0 or 1"
        )
    return table
