"""Picks a setter for each match by weight. A match's start depends on its seed alone. Shapes: M matches, C cars."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparring.core.errors import GameError
from sparring.games.rocket.own_code import OwnFunction
from sparring.games.rocket.rng import BatchedRng, Stream
from sparring.games.rocket.settings import CARS, GameSettings
from sparring.games.rocket.starts import basic, drills
from sparring.games.rocket.starts.legality import faults, is_legal, settle
from sparring.games.rocket.starts.replays import Replays
from sparring.games.rocket.state import ENDLESS_BOOST, Scene

_MOST_ATTEMPTS = 500  # below the first of `Stream`
_KICKOFF = 0  # its index among the setters
_TRIAL_MATCHES = 16
_NEARLY_1 = 1 + np.finfo(np.float32).eps


class OwnSetter:
    """A user's own setter, which changes a kickoff in place."""

    def __init__(self, name: str, target: str) -> None:
        self._function = OwnFunction(f"setters.{name}", target, setter=True)
        self._tried: set[int] = set()  # numbers of cars

    def __call__(self, rng: BatchedRng, cars: int) -> Scene:
        if cars not in self._tried:
            # A kickoff's `on_ground` is 1, so a write of 1 would go unseen. One trial call starts from another value.
            trial_rng = BatchedRng(np.arange(rng.matches))
            trial = basic.kickoff(trial_rng, cars)
            trial.on_ground[:] = _NEARLY_1
            self._function(trial, trial_rng)
            self._tried.add(cars)
        scene = basic.kickoff(rng, cars)
        if self._function(scene, rng) is not None:
            raise self._function.fault(
                "returned a value; it must change the scene in place, as in scene.ball_position[:] = ..."
            )
        return scene


@dataclass(frozen=True)
class _Setter:
    draw: Callable[[BatchedRng, int], Scene]
    roomy: bool = False  # it keeps everything well clear of the walls and of each other


_BUILT_IN = {
    draw.__name__: _Setter(draw, roomy=True)
    for draw in (basic.kickoff, basic.uneven_kickoff, basic.random, basic.near_ball)
}
_BUILT_IN |= {
    draw.__name__: _Setter(draw)
    for draw in (drills.goalie, drills.wall, drills.wall_carry, drills.pop_up, drills.hoops)
}


class StartMix:
    def __init__(self, settings: GameSettings) -> None:
        self._settings = settings
        setters = dict(_BUILT_IN)
        for name, files in settings.replays.items():
            setters[name] = _Setter(Replays(name, files, settings.modes))
        for name, target in settings.setters.items():
            setters[name] = _Setter(OwnSetter(name, target))
        self._setters = list(setters.items())
        bounds = np.cumsum([dict(settings.starts)[name] for name in setters])
        self._bounds = bounds / bounds[-1]
        self._untried = [name for name in (*settings.replays, *settings.setters) if dict(settings.starts)[name]]

    def draw(self, seeds: np.ndarray, rated: np.ndarray, cars: int) -> Scene:
        """One scene for each of `seeds` [M]. Where `rated` [M], it is a plain kickoff."""
        if self._untried and not rated.all():
            self._try(self._untried)  # so a fault shows in the first training match, however small the start's weight
            self._untried = []
        picks = np.searchsorted(self._bounds, BatchedRng(seeds).uniform(0, 1), side="right")
        picks[rated] = _KICKOFF
        scene = Scene.zeros(len(seeds), cars)
        for pick in set(picks.tolist()):
            self._fill(scene, np.flatnonzero(picks == pick), seeds, *self._setters[pick])
        if self._settings.mirror and not rated.all():
            rows = np.flatnonzero(~rated)
            training = scene[rows]
            basic.mirror(training, BatchedRng(seeds[rows], Stream.MIRROR))
            scene[rows] = training
        if self._settings.infinite_boost:
            is_endless = BatchedRng(seeds, Stream.BOOST).uniform(0, 1) < self._settings.infinite_boost
            scene.boost[~rated & is_endless] = ENDLESS_BOOST
        return scene

    def check_files(self) -> None:
        self._try([name for name in self._untried if name in self._settings.replays])

    def _try(self, names: list[str]) -> None:
        setters, rows = dict(self._setters), np.arange(_TRIAL_MATCHES)
        for name in names:
            for mode in self._settings.modes:
                self._fill(Scene.zeros(_TRIAL_MATCHES, CARS[mode]), rows, rows, name, setters[name])

    def _fill(self, scene: Scene, rows: np.ndarray, seeds: np.ndarray, name: str, setter: _Setter) -> None:
        """Scenes that are not legal are drawn again."""
        for attempt in range(1, _MOST_ATTEMPTS):
            drawn = setter.draw(BatchedRng(seeds[rows], stream=attempt), scene.cars.shape[1])
            if not setter.roomy:
                settle(drawn)
            scene[rows] = drawn
            rows = rows[~(basic.is_roomy(drawn) if setter.roomy else is_legal(drawn))]
            if not len(rows):
                return
        fault = next(fault for fault, matches in faults(scene[rows]).items() if matches.any())
        raise GameError(f"game.starts.{name} gave no legal start in {_MOST_ATTEMPTS} tries; in the last, {fault}")
