"""`DefaultObs` and `AdvancedObs` of RLGym 1 and rlgym-sim. Absent cars are zeros. Shapes: M matches, C cars."""

import numpy as np

from sparring.games.rocket.state import CAR_MAX_SPEED, Car, Scene, half_turns, other_cars

_LENGTH = 1 / CAR_MAX_SPEED
_BALL_SCALES = np.array([[_LENGTH], [_LENGTH], [1 / np.pi]], np.float32)  # position, velocity, spin
_CAR_SCALES = np.array([[_LENGTH], [1], [1], [_LENGTH], [1 / np.pi]], np.float32)  # and forward and up after the first
_MOTION = [0, 3]  # a car's position and velocity, among its vectors


def observe(scene: Scene, padding: int) -> np.ndarray:  # [M, C, 51 + 38 * padding]
    return _observe(scene, padding, advanced=False)


def observe_advanced(scene: Scene, padding: int) -> np.ndarray:  # [M, C, 45 + 62 * padding]
    return _observe(scene, padding, advanced=True)


def _observe(scene: Scene, padding: int, *, advanced: bool) -> np.ndarray:
    matches, count, _ = scene.cars.shape
    turn = half_turns(count)[:, None]  # [C, 1, 3]
    others, rows = other_cars(count, padding)
    order = np.column_stack([np.arange(count), others])  # [C, C] each car, then those that it sees

    ball = scene.ball.reshape(matches, 1, 3, 3) * _BALL_SCALES * turn  # [M, C, 3, 3]
    vectors = scene.cars[..., : Car.BOOST].reshape(matches, count, 5, 3) * _CAR_SCALES
    vectors = vectors[:, order] * turn[:, None]  # [M, C, C, 5, 3]
    figures = np.stack([scene.boost / 100, scene.on_ground, scene.has_flip, scene.demolished], axis=-1)[:, order]
    parts = [vectors, figures]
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
