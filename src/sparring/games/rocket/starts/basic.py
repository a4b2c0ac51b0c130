"""The kickoff, two starts in the open field, and ways to vary a scene. Shapes: M matches, C cars."""

import numpy as np

from sparring.games.rocket.mirroring import reflect
from sparring.games.rocket.rng import BatchedRng, Stream
from sparring.games.rocket.state import (
    BACK_WALL_Y,
    BALL_REST_Z,
    CAR_MAX_SPEED,
    CAR_REST_Z,
    CEILING_Z,
    CORNER_SUM,
    SIDE_WALL_X,
    Ball,
    Car,
    Scene,
    team_size,
)

# Blue's kickoff spots: x, y, yaw.
_SPOTS = np.array(
    [
        (-2048, -2560, np.pi / 4),
        (2048, -2560, 3 * np.pi / 4),
        (-256, -3840, np.pi / 2),
        (256, -3840, np.pi / 2),
        (0, -4608, np.pi / 2),
    ]
)
_WALL_MARGIN = 350.0  # clears the ramps at the foot and the top of the walls
_EXTENT = np.array([SIDE_WALL_X, BACK_WALL_Y]) - _WALL_MARGIN
_CORNER_EXTENT = CORNER_SUM - _WALL_MARGIN * np.sqrt(2)
_SPACING = 250.0  # between centres: no two bodies overlap, however they are turned
_AIR_Z = (150.0, CEILING_Z - 200)
_MAX_SPIN = 5.0
_KICKOFF_SHIFT = np.array([800.0, 300.0])  # in x and y; the last spot stays 200 clear of the back wall
_KICKOFF_TURN = np.pi / 4


def kickoff(rng: BatchedRng, cars: int) -> Scene:
    scene = Scene.zeros(rng.matches, cars)
    scene.ball[:, 2] = BALL_REST_Z
    blue = _SPOTS[rng.uniform(0, 1, len(_SPOTS)).argsort(axis=1)[:, : team_size(cars)]]  # [M, C / 2, 3]
    spots = np.concatenate([blue, blue * (-1, -1, 1) - (0, 0, np.pi)], axis=1)[:, :cars]
    park(scene, spots[..., :2], yaw=spots[..., 2], speed=np.zeros(1))
    scene.cars[..., Car.BOOST] = 100 / 3
    return scene


def uneven_kickoff(rng: BatchedRng, cars: int) -> Scene:
    """Each car is on its way to the ball, or has not set off. A true kickoff in self-play is always a tie."""
    scene = kickoff(rng, cars)
    gone = rng.uniform(-0.3, 0.6, cars).clip(min=0)  # of the way
    yaw = np.arctan2(scene.forward[..., 1], scene.forward[..., 0]) + rng.uniform(-0.3, 0.3, cars)
    place = scene.position[..., :2] * (1 - gone[..., None]) + rng.uniform(-200, 200, cars, 2)
    park(scene, place, yaw, speed=np.sqrt(gone) * CAR_MAX_SPEED)
    scene.boost[:] *= 1 - gone
    return scene


def random(rng: BatchedRng, cars: int) -> Scene:
    """Everything anywhere at any speed. Half the cars are on their wheels, and the others tumble in the air."""
    scene = Scene.zeros(rng.matches, cars)
    scene.ball[:, :2] = rng.uniform(-_EXTENT, _EXTENT, 2)
    scene.ball[:, 2] = rng.uniform(BALL_REST_Z, _AIR_Z[1])
    scene.ball[:, Ball.VELOCITY] = rng.directions() * rng.uniform(0, CAR_MAX_SPEED, 1)
    scene.ball[:, Ball.SPIN] = rng.directions() * rng.uniform(0, _MAX_SPIN, 1)

    place = rng.uniform(-_EXTENT, _EXTENT, cars, 2)
    park(scene, place, yaw=rng.uniform(-np.pi, np.pi, cars), speed=rng.uniform(0, CAR_MAX_SPEED, cars))
    scene.cars[..., Car.BOOST] = rng.uniform(0, 100, cars)

    flying = scene.cars.copy()
    forward = rng.directions(cars)
    up = np.cross(forward, rng.directions(cars))
    flying[..., 2] = rng.uniform(*_AIR_Z, cars)
    flying[..., Car.FORWARD] = forward
    flying[..., Car.UP] = up / np.linalg.norm(up, axis=-1, keepdims=True)
    flying[..., Car.VELOCITY] = rng.directions(cars) * rng.uniform(0, CAR_MAX_SPEED, cars, 1)
    flying[..., Car.SPIN] = rng.directions(cars) * rng.uniform(0, _MAX_SPIN, cars, 1)
    flying[..., Car.ON_GROUND] = 0
    np.copyto(scene.cars, flying, where=rng.uniform(0, 1, cars, 1) < 0.5)
    return scene


def near_ball(rng: BatchedRng, cars: int) -> Scene:
    """A drill: a resting ball anywhere, and each car a short drive away, roughly facing it."""
    scene = Scene.zeros(rng.matches, cars)
    scene.ball[:, :2] = rng.uniform(-_EXTENT, _EXTENT, 2)
    scene.ball[:, 2] = BALL_REST_Z
    ball = scene.ball[:, None, :2]
    shot = np.arctan2(scene.attack * BACK_WALL_Y - ball[..., 1], -ball[..., 0])  # [M, C]
    # Most cars are lined up for a shot, within 45 degrees. The others come from any side.
    spread = np.where(rng.uniform(0, 1, cars) < 0.7, np.pi / 4, np.pi)
    bearing = shot + spread * rng.uniform(-1, 1, cars)
    place = ball - np.stack([np.cos(bearing), np.sin(bearing)], axis=-1) * rng.uniform(400, 1500, cars, 1)
    park(scene, place, yaw=bearing + rng.uniform(-0.5, 0.5, cars), speed=rng.uniform(0, 1000, cars))
    scene.cars[..., Car.BOOST] = rng.uniform(0, 100, cars)
    return scene


def park(scene: Scene, place: np.ndarray, yaw: np.ndarray, speed: np.ndarray) -> None:  # [M, C, 2], [M, C], [M, C]
    """Put every car on its wheels, rolling forwards."""
    cars = scene.cars
    cars[..., :2] = place
    cars[..., 2] = CAR_REST_Z
    forward = cars[..., Car.FORWARD]
    forward[..., 0], forward[..., 1] = np.cos(yaw), np.sin(yaw)
    cars[..., Car.UP] = (0, 0, 1)
    cars[..., Car.VELOCITY] = forward * speed[..., None]
    cars[..., Car.ON_GROUND] = 1


def is_roomy(scene: Scene) -> np.ndarray:  # [M]
    """A quick, strict test of legality: everything must be well clear of the walls and of each other."""
    bodies = np.concatenate([scene.ball[:, None, Ball.POSITION], scene.cars[..., Car.POSITION]], axis=1)
    flat = np.abs(bodies[..., :2])
    inside = (flat <= _EXTENT).all(axis=(1, 2)) & (flat.sum(axis=2) <= _CORNER_EXTENT).all(axis=1)
    close = np.square(bodies[:, :, None] - bodies[:, None]).sum(axis=3) < _SPACING**2
    return inside & (close.sum(axis=(1, 2)) == bodies.shape[1])  # each body is close to itself only


def vary_kickoff(kickoff: Scene, seeds: np.ndarray) -> Scene:
    """Shifts and turns the cars, so that deterministic players do not repeat a few games.

    A team shifts as one, so its cars stay apart. Orange gets blue's changes, turned half round.
    """
    rng, cars = BatchedRng(seeds, Stream.OPENING), kickoff.cars.shape[1]
    shift = rng.uniform(-_KICKOFF_SHIFT, _KICKOFF_SHIFT, 1, 2) * kickoff.attack[:, None]
    turn = np.tile(rng.uniform(-_KICKOFF_TURN, _KICKOFF_TURN, team_size(cars)), 2)[:, :cars]
    yaw = np.arctan2(kickoff.forward[..., 1], kickoff.forward[..., 0])
    park(kickoff, kickoff.position[..., :2] + shift, yaw + turn, speed=np.zeros(1))
    return kickoff


def mirror(scene: Scene, rng: BatchedRng) -> None:
    """Shuffles each team. In half of the matches it mirrors x, and in half it mirrors y and swaps the teams."""
    matches, count, _ = scene.cars.shape
    flips = rng.uniform(0, 1, 2) < 0.5
    flips[:, 1] &= count > 1  # a lone car has no team to swap with
    signs = np.ones((matches, 3), np.float32)
    signs[:, :2][flips] = -1
    reflect(scene, signs)
    goes_last = (np.arange(count) >= team_size(count)) != flips[:, 1:]
    scene.cars[:] = scene.cars[np.arange(matches)[:, None], (goes_last + rng.uniform(0, 1, count)).argsort(axis=1)]
