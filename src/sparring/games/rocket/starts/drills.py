"""Starts that set up one skill. Each is laid out for blue's first car, and then mirrored, so both teams take turns.

Shapes: M matches, C cars. Cars with no part in the drill stand anywhere on the floor.
"""

import numpy as np

from sparring.games.rocket.rng import BatchedRng
from sparring.games.rocket.starts.basic import mirror, park
from sparring.games.rocket.state import BACK_WALL_Y, BALL_REST_Z, CAR_REST_Z, SIDE_WALL_X, Scene, team_size

_OPEN_FLOOR = np.array([3300.0, 4200.0])  # clear of the ramps and the corners
_NORTH = np.pi / 2  # the yaw that faces +y
_GRAVITY = 650.0


def goalie(rng: BatchedRng, cars: int) -> Scene:
    """A shot is on its way, straight or from the wing, and a defender is near the goal line."""
    scene = _scattered(rng, cars)
    place = _within(rng, (-800, 0, 100), (800, 0, 1500))
    place[:, 1] = np.where(_chance(rng, 0.5), 3300, 500)
    speed = rng.uniform(1800, 3000)
    flight_s = (place[:, 1] + BACK_WALL_Y) / speed
    across = (rng.uniform(-700, 700) - place[:, 0]) / flight_s
    # It would land just past the line, if that needs no lob. Otherwise it bounces in.
    rise = np.minimum(_GRAVITY * flight_s / 2 - (place[:, 2] - BALL_REST_Z) / flight_s, 600)
    wing = _chance(rng, 0.25)[:, None]
    scene.ball_position[:] = np.where(wing, _within(rng, (3100, 1900, 100), (3300, 2100, 200)), place)
    scene.ball_velocity[:] = np.where(wing, (-1100, -2500, 650), np.column_stack([across, -speed, rise]))
    _put_on_floor(scene, 0, _within(rng, (-600, -4900), (600, -4500)), _NORTH + rng.uniform(-0.8, 0.8))
    return _mirrored(scene, rng)


def wall(rng: BatchedRng, cars: int) -> Scene:
    """The ball rolls at a side wall, with a car behind it or one of each team on the wall; or crosses the backboard."""
    scene = _scattered(rng, cars)
    kind = rng.uniform(0, 3).astype(int)
    scene.ball_position[:] = _within(rng, (3000, -2000, BALL_REST_Z), (3000, 2000, BALL_REST_Z))
    scene.ball_velocity[:] = _within(rng, (1500, -300, 0), (2500, 300, 0))
    behind, on_wall = scene[np.arange(rng.matches)], scene[np.arange(rng.matches)]

    _put_on_floor(behind, 0, scene.ball[:, :2] - (500, 0), rng.uniform(-0.2, 0.2), rng.uniform(800, 1500))
    for seat, side in _first_of_each_team(cars):
        along, height = scene.ball[:, 1] - side * rng.uniform(1000, 1500), rng.uniform(400, 1000)
        _put_on_wall(on_wall, seat, along, height, forward=(0, side, 0), speed=rng.uniform(500, 1200))
    scene.ball_position[:] = _within(rng, (1200, 4800, 1200), (2200, 4950, 1600))
    scene.ball_velocity[:] = _within(rng, (-2000, 0, 0), (-1200, 200, 300))
    _put_on_floor(scene, 0, _within(rng, (-1000, 2500), (1000, 3500)), _NORTH, rng.uniform(0, 1000))

    for number, other in enumerate((behind, on_wall)):
        rows = np.flatnonzero(kind == number)
        scene[rows] = other[rows]
    return _mirrored(scene, rng)


def wall_carry(rng: BatchedRng, cars: int) -> Scene:
    """A car climbs a side wall with the ball just above it."""
    scene = _scattered(rng, cars)
    along, height = rng.uniform(-3000, 2000), rng.uniform(300, 500)  # any lower is the ramp
    _put_on_wall(scene, 0, along, height, forward=(0, 0, 1), speed=np.array([1400]))
    scene.boost[:, 0] = 100
    scene.ball[:, 0], scene.ball[:, 1] = SIDE_WALL_X - BALL_REST_Z, along
    scene.ball[:, 2] = height + rng.uniform(160, 200)  # any nearer is inside the car
    scene.ball_velocity[:, 2] = 1400
    return _mirrored(scene, rng)


def pop_up(rng: BatchedRng, cars: int) -> Scene:
    """A car meets a ball that rolls back at it, which pops it into the air. A defender waits."""
    scene = _scattered(rng, cars)
    place = _within(rng, (-2500, -2500), (2500, 1500))
    _put_on_floor(scene, 0, place, _NORTH, 900)
    scene.boost[:, 0] = 100
    scene.ball[:, :2] = place + _within(rng, (-20, 300), (20, 700))
    scene.ball[:, 2] = BALL_REST_Z
    scene.ball_velocity[:, 1], scene.ball_spin[:, 0] = -800, 6
    if cars > 1:
        _put_on_floor(scene, team_size(cars), _within(rng, (-800, 4200), (800, 4800)), -_NORTH)
    return _mirrored(scene, rng)


def hoops(rng: BatchedRng, cars: int) -> Scene:
    """A still ball high up, and a car of each team below it on its own goal's side."""
    scene = _scattered(rng, cars)
    scene.ball_position[:] = _within(rng, (-3000, -3400, 643), (3000, 3400, 1860))
    for seat, side in _first_of_each_team(cars):
        _put_on_floor(scene, seat, scene.ball[:, :2] - (0, side * 800), side * _NORTH)
        scene.boost[:, seat] = 100
    return _mirrored(scene, rng)


def _scattered(rng: BatchedRng, cars: int) -> Scene:
    scene = Scene.zeros(rng.matches, cars)
    place = rng.uniform(-_OPEN_FLOOR, _OPEN_FLOOR, cars, 2)
    park(scene, place, yaw=rng.uniform(-np.pi, np.pi, cars), speed=rng.uniform(0, 1000, cars))
    scene.boost[:] = rng.uniform(20, 100, cars)
    return scene


def _mirrored(scene: Scene, rng: BatchedRng) -> Scene:
    mirror(scene, rng)
    return scene


def _first_of_each_team(cars: int) -> list[tuple[int, int]]:
    """Each one's seat, and the sign of y that it attacks."""
    return [(0, 1), (team_size(cars), -1)][:cars]


def _chance(rng: BatchedRng, odds: float) -> np.ndarray:  # [M]
    return rng.uniform(0, 1) < odds


def _within(rng: BatchedRng, low: tuple[float, ...], high: tuple[float, ...]) -> np.ndarray:  # [M, len(low)]
    return rng.uniform(low, high, len(low))


def _put_on_floor(
    scene: Scene, seat: int, place: np.ndarray, yaw: np.ndarray | float, speed: np.ndarray | float = 0
) -> None:
    one = Scene(scene.ball, scene.cars[:, seat : seat + 1], scene.pads, scene.controls)
    park(one, place[:, None], yaw=np.reshape(yaw, (-1, 1)), speed=np.reshape(speed, (-1, 1)))


def _put_on_wall(
    scene: Scene, seat: int, along: np.ndarray, height: np.ndarray, forward: tuple[int, int, int], speed: np.ndarray
) -> None:
    """Put a car's wheels on the wall at +x."""
    scene.position[:, seat] = np.column_stack([np.full(len(along), SIDE_WALL_X - CAR_REST_Z), along, height])
    scene.forward[:, seat], scene.up[:, seat] = forward, (-1, 0, 0)
    scene.velocity[:, seat] = speed[:, None] * forward
