"""RLGym 2's `DefaultObs` for every car of many matches at once.

Each number of an observation is one number of the scene times a constant. So a match is laid out as one row (ball,
pads, cars, a zero for padding), and all its cars' observations are one gather from that row and one product.
"""

from functools import cache

import numpy as np

from sparring.games.rocket.observations.scales import V2_SCALES, Scales
from sparring.games.rocket.state import FLIP_WINDOW_S, PADS, Ball, Car, Scene, team_size

_FLIP_TORQUE_S = 0.65
_SEEN = 20  # the first columns of a car, which everyone sees

# Columns that are worked out here and follow a car's own.
_IS_FLIPPING, _CAN_FLIP = Car.COLUMNS, Car.COLUMNS + 1
_WIDTH = Car.COLUMNS + 2
_PRIVATE = (
    Car.HOLDING_JUMP,
    Car.HANDBRAKE,
    Car.HAS_JUMPED,
    Car.IS_JUMPING,
    Car.HAS_FLIPPED,
    _IS_FLIPPING,
    Car.HAS_DOUBLE_JUMPED,
    _CAN_FLIP,
    Car.SINCE_JUMP_S,
)


def observe(scene: Scene, padding: int, scales: Scales = V2_SCALES) -> np.ndarray:  # [M, C, 52 + 40 * padding] float32
    matches, count, _ = scene.cars.shape
    raw = scene.cars
    cars = np.empty((matches, count, _WIDTH), np.float32)
    cars[..., : Car.COLUMNS] = raw
    cars[..., Car.BOOSTING_S] = raw[..., Car.BOOSTING_S] > 0
    cars[..., Car.SUPERSONIC_S] = raw[..., Car.SUPERSONIC_S] > 0
    flipped = raw[..., Car.HAS_FLIPPED]
    cars[..., _IS_FLIPPING] = flipped * (raw[..., Car.FLIP_S].astype(np.float64) < _FLIP_TORQUE_S)
    obstacles = flipped + raw[..., Car.ON_GROUND] + raw[..., Car.HOLDING_JUMP] + raw[..., Car.HAS_DOUBLE_JUMPED]
    cars[..., _CAN_FLIP] = (obstacles == 0) & (raw[..., Car.SINCE_JUMP_S] < FLIP_WINDOW_S)

    zero = np.zeros((matches, 1), np.float32)
    row = np.concatenate([scene.ball, scene.pads, cars.reshape(matches, count * _WIDTH), zero], axis=1)
    columns, factors = _layout(count, padding, scales)
    observations = row.take(columns, axis=1)
    observations *= factors
    return observations


@cache
def _layout(cars: int, padding: int, scales: Scales) -> tuple[np.ndarray, np.ndarray]:  # [C, size] twice
    """Where in a match's row each number of each car's observation is, and what multiplies it."""
    size = team_size(cars)
    first_car = Ball.COLUMNS + PADS
    blank = [first_car + cars * _WIDTH] * _SEEN
    columns, factors = [], []
    for seat in range(cars):
        team = seat // size
        side = -1 if team else 1  # orange sees the field turned half round
        mates = [seat] + [other for other in range(cars) if other != seat and other // size == team]
        opponents = [other for other in range(cars) if other // size != team]

        where = [*range(Ball.COLUMNS), *range(Ball.COLUMNS, first_car)[::side]]
        where += [first_car + seat * _WIDTH + column for column in _PRIVATE]
        for group in (mates, opponents):
            where += [first_car + other * _WIDTH + column for other in group for column in range(_SEEN)]
            where += blank * (padding - len(group))
        columns.append(where)

        turn = (side, side, 1)
        car = [*(scales.car * turn).flat, scales.boost_coef, 1, 1, 1, 1]
        pads = [scales.pad_timer_coef] * PADS
        factors.append([*(scales.ball * turn).flat, *pads, *[1] * len(_PRIVATE), *car * 2 * padding])
    return np.array(columns), np.array(factors, np.float32)
