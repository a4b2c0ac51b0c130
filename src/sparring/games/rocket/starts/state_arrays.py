"""The two layouts of rlgym-tools' arrays of states. Shapes: N rows, C cars.

In version 1's, a row holds the ball's position, velocity and spin; and for each car, blue first, its position, pitch,
yaw, roll, velocity, spin and boost from 0 to 1. Version 2's rows are replay frames of any mode, padded with zeros.
"""

import numpy as np

from sparring.games.rocket.state import PADS, Ball, Scene, angles_of, axes_of, team_size

CAR_COLUMNS = 13
# Version 2: ten numbers, ten for each player, and then the game's state.
_PLAYERS_AT, _HEAD, _PLAYER_HEAD, _BALL_AT, _CARS_AT, _CAR_LENGTH = 9, 10, 10, 5, 23 + PADS, 46
_TEAM, _RESPAWN_S, _BOOST, _PHYSICS = 1, 5, 11, 28  # in a car, which begins with its id


def scene_of(rows: np.ndarray, cars: int) -> Scene:
    scene = Scene.zeros(len(rows), cars)
    columns = rows[:, Ball.COLUMNS :].reshape(len(rows), cars, CAR_COLUMNS).astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):  # such rows are found to be illegal
        scene.ball[:] = rows[:, : Ball.COLUMNS]
        scene.position[:], scene.velocity[:], scene.spin[:] = columns[..., :3], columns[..., 6:9], columns[..., 9:12]
        scene.forward[:], scene.up[:] = axes_of(columns[..., 3:6])
        scene.boost[:] = columns[..., 12] * 100
    return scene


def rows_of(scene: Scene) -> np.ndarray:
    """The inverse of `scene_of`."""
    parts = scene.position, angles_of(scene.forward, scene.up), scene.velocity, scene.spin, scene.boost[..., None] / 100
    cars = np.concatenate(parts, axis=2)
    return np.column_stack([scene.ball, cars.reshape(len(cars), cars.shape[1] * CAR_COLUMNS)]).astype(np.float32)


def holds_frames(array: np.ndarray) -> bool:
    """Whether it is as wide as version 2's, which no array of version 1 is."""
    players, rest = divmod(array.shape[1] - _HEAD - _CARS_AT, _PLAYER_HEAD + _CAR_LENGTH)
    return players > 0 and not rest


def frames_of(frames: np.ndarray, cars: int) -> tuple[np.ndarray, np.ndarray]:
    """The frames with even teams of so many cars, none demolished: their indices, and their rows in version 1."""
    start = _HEAD + cars * _PLAYER_HEAD
    end = start + _CARS_AT + cars * _CAR_LENGTH
    indices = np.flatnonzero(frames[:, _PLAYERS_AT] == cars) if end <= frames.shape[1] else np.zeros(0, np.intp)
    states = frames[indices, start:end].reshape(len(indices), end - start)
    columns = states[:, _CARS_AT:].reshape(len(indices), cars, _CAR_LENGTH)
    columns = np.take_along_axis(columns, columns[..., _TEAM].argsort(axis=1, kind="stable")[..., None], axis=1)
    scene, physics = Scene.zeros(len(indices), cars), columns[..., _PHYSICS:]
    scene.ball[:] = states[:, _BALL_AT : _BALL_AT + Ball.COLUMNS]
    scene.position[:], scene.velocity[:], scene.spin[:] = physics[..., :3], physics[..., 3:6], physics[..., 6:9]
    scene.forward[:], scene.up[:] = physics[..., 9::3], physics[..., 11::3]  # columns of the rotation matrix
    scene.boost[:] = columns[..., _BOOST]
    is_even = (columns[..., _TEAM] == (np.arange(cars) >= team_size(cars))).all(axis=1)
    kept = np.flatnonzero(is_even & (columns[..., _RESPAWN_S] <= 0).all(axis=1))
    return indices[kept], rows_of(scene[kept])
