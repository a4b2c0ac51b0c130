"""`DefaultObs` and `AdvancedObs` of RLGym 1 and rlgym-sim. Absent cars are zeros. Shapes: M matches, C cars."""

from functools import cache

import numpy as np

from sparring.games.rocket.observations.scales import V1_SCALES, Scales
from sparring.games.rocket.state import Car, Scene, half_turns, other_cars

_MOTION = [0, 3]  # a car's position and velocity, among its vectors


def observe(scene: Scene, padding: int, scales: Scales = V1_SCALES) -> np.ndarray:  # [M, C, 51 + 38 * padding]
    return _observe(scene, padding, scales, advanced=False)


def observe_advanced(scene: Scene, padding: int, scales: Scales = V1_SCALES) -> np.ndarray:  # [M, C, 45 + 62 * padding]
    return _observe(scene, padding, scales, advanced=True)


@cache
def _factors(scales: Scales) -> tuple[np.ndarray, np.ndarray]:
    return scales.ball.astype(np.float32), scales.car.astype(np.float32)


def _observe(scene: Scene, padding: int, scales: Scales, *, advanced: bool) -> np.ndarray:
    ball_factors, car_factors = _factors(scales)
    matches, count, _ = scene.cars.shape
    turn = half_turns(count)[:, None]  # [C, 1, 3]
    others, rows = other_cars(count, padding)
    order = np.column_stack([np.arange(count), others])  # [C, C] each car, then those that it sees

    ball = scene.ball.reshape(matches, 1, 3, 3) * ball_factors * turn  # [M, C, 3, 3]
    vectors = scene.cars[..., : Car.BOOST].reshape(matches, count, 5, 3) * car_factors
    vectors = vectors[:, order] * turn[:, None]  # [M, C, C, 5, 3]
    boost = scene.boost / 100 * scales.boost_coef
    scalars = np.stack([boost, scene.on_ground, scene.has_flip, scene.demolished], axis=-1)[:, order]
    parts = [vectors, scalars]
    if advanced:
        motion = vectors[..., _MOTION, :]
        parts = [ball[:, :, None, :2] - motion, *parts, motion - motion[:, :, :1]]
    cars = np.concatenate([part.reshape(matches, count, count, -1) for part in parts], axis=-1)
    own = cars[:, :, 0, :-6] if advanced else cars[:, :, 0]  # it has no motion relative to itself
    padded = np.zeros((matches, count, 2 * padding - 1, cars.shape[-1]), np.float32)
    padded[:, :, rows] = cars[:, :, 1:]

    active = scene.pads[:, None] == 0
    pads = np.where(scene.attack[:, None] > 0, active, active[..., ::-1])
    whole = [ball, scene.controls, pads, own, padded]
    return np.concatenate([part.reshape(matches, count, -1) for part in whole], axis=-1, dtype=np.float32)
