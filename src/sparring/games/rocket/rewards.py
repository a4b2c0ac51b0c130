"""The reward terms, unweighted. Each maps one step of M matches to a number for each of their C cars."""

from collections.abc import Callable

import numpy as np

from sparring.games.rocket.state import (
    BACK_WALL_Y,
    BALL_MAX_SPEED,
    CAR_MAX_SPEED,
    NET_Y,
    NET_Z,
    Ball,
    Car,
    Events,
    Scene,
)

_AIR_TOUCH_FLOOR_Z = 120.0
_AIR_TOUCH_RANGE_Z = 1830.0
_NETS = np.array([[0, NET_Y, NET_Z], [0, -NET_Y, NET_Z]], np.float32)  # the one that blue attacks, then orange's


class Transition:
    """One step, with the geometry that several terms share."""

    def __init__(self, before: Scene, after: Scene, events: Events) -> None:
        self.before, self.after, self.events = before, after, events
        self.touched = events.touches > 0  # [M, C]
        # A demolished car keeps its last position and velocity, which must not go on earning.
        self.alive = after.cars[..., Car.RESPAWN_S] == 0  # [M, C]

        offset = after.ball[:, None, Ball.POSITION] - after.cars[..., Car.POSITION]
        self.to_ball = offset * (self.alive / _length(offset))[..., None]  # [M, C, 3] unit; 0 while demolished
        offset = _NETS - after.ball[:, None, Ball.POSITION]
        self.net_distances = _length(offset)  # [M, 2] from the ball
        self.to_net = (offset / self.net_distances[..., None])[:, (after.attack < 0).astype(np.intp)]  # [M, C, 3] unit


def goal(step: Transition) -> np.ndarray:
    return step.after.goal[:, None] * step.after.attack


def touch(step: Transition) -> np.ndarray:
    return step.touched


def touch_strength(step: Transition) -> np.ndarray:
    change = step.after.ball[:, None, Ball.VELOCITY] - step.before.ball[:, None, Ball.VELOCITY]
    return step.touched * (_length(change) / BALL_MAX_SPEED)


def touch_to_goal(step: Transition) -> np.ndarray:
    change = step.after.ball[:, None, Ball.VELOCITY] - step.before.ball[:, None, Ball.VELOCITY]
    return step.touched * (_dot(change, step.to_net) / BALL_MAX_SPEED)


def air_touch(step: Transition) -> np.ndarray:
    height = np.maximum(step.after.ball[:, 2:3] - _AIR_TOUCH_FLOOR_Z, 0) / _AIR_TOUCH_RANGE_Z
    return (step.touched & (step.after.cars[..., Car.ON_GROUND] == 0)) * height


def speed_to_ball(step: Transition) -> np.ndarray:
    return _dot(step.after.cars[..., Car.VELOCITY], step.to_ball) / CAR_MAX_SPEED


def face_ball(step: Transition) -> np.ndarray:
    return _dot(step.after.cars[..., Car.FORWARD], step.to_ball)


def ball_to_goal(step: Transition) -> np.ndarray:
    return _dot(step.after.ball[:, None, Ball.VELOCITY], step.to_net) / BALL_MAX_SPEED


def ball_progress(step: Transition) -> np.ndarray:
    change = step.net_distances - _length(_NETS - step.before.ball[:, None, Ball.POSITION])  # [M, 2]
    return (change[:, 1:] - change[:, :1]) / (2 * BACK_WALL_Y) * step.after.attack


def behind_ball(step: Transition) -> np.ndarray:
    return _dot(step.to_ball, step.to_net)


def boost_gain(step: Transition) -> np.ndarray:
    rise = (np.sqrt(step.after.cars[..., Car.BOOST]) - np.sqrt(step.before.cars[..., Car.BOOST])) / 10  # sqrt(100)
    return np.maximum(rise, 0) * (step.before.cars[..., Car.RESPAWN_S] == 0)  # a respawn's boost is not earned


def demo(step: Transition) -> np.ndarray:
    return step.events.demos


def demoed(step: Transition) -> np.ndarray:
    return step.events.demoed


def in_air(step: Transition) -> np.ndarray:
    return step.alive & (step.after.cars[..., Car.ON_GROUND] == 0)


TERMS: dict[str, Callable[[Transition], np.ndarray]] = {
    term.__name__: term
    for term in (
        goal,
        touch,
        touch_strength,
        touch_to_goal,
        air_touch,
        speed_to_ball,
        face_ball,
        ball_to_goal,
        ball_progress,
        behind_ball,
        boost_gain,
        demo,
        demoed,
        in_air,
    )
}
DEFAULT_WEIGHTS = dict.fromkeys(TERMS, 0.0) | {"goal": 10.0, "touch": 0.1}


def reward_terms(before: Scene, after: Scene, events: Events) -> np.ndarray:  # [M, C, TERMS] float32
    step = Transition(before, after, events)
    rewards = np.empty((*step.touched.shape, len(TERMS)), np.float32)
    for column, term in enumerate(TERMS.values()):
        rewards[..., column] = term(step)
    return rewards


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # Written out because NumPy reduces a short last axis slowly.
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def _length(vectors: np.ndarray) -> np.ndarray:
    """Never quite 0, so that it can divide."""
    return np.sqrt(_dot(vectors, vectors) + 1e-12)
