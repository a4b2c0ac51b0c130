"""A user's own setter, which changes a kickoff in place."""

import numpy as np

from sparring.games.rocket.dice import Dice
from sparring.games.rocket.own_code import OwnFunction
from sparring.games.rocket.starts.basic import kickoff
from sparring.games.rocket.state import Scene

_NEARLY_1 = 1 + np.finfo(np.float32).eps


class OwnSetter:
    def __init__(self, name: str, target: str) -> None:
        self._function = OwnFunction(f"setters.{name}", target, setter=True)
        self._tried: set[int] = set()  # numbers of cars

    def __call__(self, dice: Dice, cars: int) -> Scene:
        if cars not in self._tried:
            # In a kickoff `on_ground` is 1, so only another value shows a setter that writes 1 for a car in the air.
            spare = Dice(np.arange(dice.matches))
            trial = kickoff(spare, cars)
            trial.on_ground[:] = _NEARLY_1
            self._function(trial, spare)
            self._tried.add(cars)
        scene = kickoff(dice, cars)
        if self._function(scene, dice) is not None:
            raise self._function.fault(
                "returned a value; it must change the scene in place, as in scene.ball_position[:] = ..."
            )
        return scene
