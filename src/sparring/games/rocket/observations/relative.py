"""The field as each driver sees it: mostly in the car's own frame (ahead, right, up).

From world coordinates a network must first learn to turn every vector by the car's heading, which takes it many
millions of steps. Here "the ball is to my left" is one input. Shapes: M matches, C cars, V vectors.
"""

import numpy as np

from sparring.games.rocket.state import CAR_MAX_SPEED, NETS, Ball, Car, Scene, dot, half_turns, other_cars

LENGTH = np.float32(1 / CAR_MAX_SPEED)
_NET, _OWN_NET = NETS  # blue's
NEAR = 300.0  # the distance at which the ball's nearness has fallen to a half
_FLAGS = [Car.ON_GROUND, Car.HOLDING_JUMP, Car.HANDBRAKE, Car.HAS_JUMPED, Car.HAS_FLIPPED, Car.HAS_DOUBLE_JUMPED]
_OWN = 5 * 3 + 8 * 3 + 7 + len(_FLAGS)
_OTHER = 3 * 3 + 3


def observation_size(padding: int) -> int:
    return _OWN + (2 * padding - 1) * _OTHER


def observe(scene: Scene, padding: int) -> np.ndarray:  # [M, C, observation_size(padding)] float32
    matches, count, _ = scene.cars.shape
    place, velocity, forward = scene.position, scene.velocity, scene.forward
    observations = np.zeros((matches, count, observation_size(padding)), np.float32)
    observations[..., :_OWN], frame, distance = own_view(scene)

    others, rows = other_cars(count, padding)
    vectors = np.stack(
        [(place[:, others] - place[:, :, None]) * LENGTH, velocity[:, others] * LENGTH, forward[:, others]], 3
    )
    seen = (vectors.reshape(matches, count, 3 * (count - 1), 3) @ frame).reshape(matches, count, count - 1, 9)
    scalars = np.stack([distance * LENGTH, scene.boost / 100, ~scene.demolished], axis=-1)[:, others]
    observations[..., _OWN + (rows[:, None] * _OTHER + np.arange(_OTHER))] = np.concatenate([seen, scalars], axis=-1)
    return observations


def own_view(scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # [M, C, 52], [M, C, 3, 3], [M, C]
    """What each car sees of itself and the ball; its frame; and its distance to the ball."""
    cars = scene.cars
    matches, count, _ = cars.shape
    # NumPy runs through a packed array at once, and through a slice of three columns three numbers at a time.
    place, forward, up, velocity = (part.copy() for part in (scene.position, scene.forward, scene.up, scene.velocity))
    frame = np.stack([forward, _cross(up, forward), up], axis=-1)  # [M, C, 3, 3]: a row times it is in the car's frame
    turn = half_turns(count)
    ball = scene.ball[:, None, Ball.POSITION].repeat(count, axis=1)
    ball_velocity = (scene.ball[:, None, Ball.VELOCITY] * LENGTH).repeat(count, axis=1)
    offset, velocity = ball - place, velocity * LENGTH
    to_ball, distance = unit(offset)
    shot, _ = unit(turn * _NET - ball)
    home, _ = unit(turn * _OWN_NET - place)
    nearness = NEAR / (NEAR + distance)
    boost, alive = cars[..., Car.BOOST] / 100, cars[..., Car.RESPAWN_S] == 0

    field = np.stack([place * LENGTH, forward, up, ball * LENGTH, ball_velocity], axis=2) * turn[:, None]
    own = [
        velocity,
        cars[..., Car.SPIN] / np.pi,
        to_ball,
        offset * LENGTH,
        ball_velocity,
        shot,
        home,
    ]
    local = np.stack([*own, to_ball * nearness[..., None]], axis=2) @ frame
    numbers = [
        distance * LENGTH,
        nearness,
        dot(to_ball, shot),  # how well the car is lined up for a shot
        to_ball[..., 0] * shot[..., 1] - to_ball[..., 1] * shot[..., 0],  # and on which side of that line it is
        dot(to_ball, velocity - ball_velocity),  # closing speed
        boost,
        alive,
    ]
    parts = [field.reshape(matches, count, -1), local.reshape(matches, count, -1), np.stack(numbers, -1)]
    return np.concatenate([*parts, cars[..., _FLAGS]], axis=-1), frame, distance


def unit(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    length = np.sqrt(np.einsum("...i,...i", vectors, vectors) + np.float32(1e-6))
    return vectors / length[..., None], length


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # np.cross takes several times as long on arrays this small.
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]
