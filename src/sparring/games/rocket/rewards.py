"""The reward terms. Each maps one step of M matches to an unweighted number for each of their C cars."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from sparring.games.rocket.own_steps import step_functions
from sparring.games.rocket.state import (
    BACK_WALL_Y,
    BALL_MAX_SPEED,
    BALL_RADIUS,
    CAR_MAX_SPEED,
    NETS,
    TICKS_PER_S,
    Transition,
    attack_signs,
    dot,
    length,
    team_size,
)

Term = Callable[[Transition], np.ndarray]
TERMS: dict[str, Term] = {}

_AIR_TOUCH_FLOOR_Z = 120.0
_AIR_TOUCH_RANGE_Z = 1830.0
_CREDIT_S = 8.0  # how long a touch counts towards a goal
_GOAL_SPEED_UNIT = 1.25 * CAR_MAX_SPEED
_RAMMING_SPEED = 2190.0  # almost supersonic
_USUAL_STEP_S = 8 / TICKS_PER_S
_DEFAULT_WEIGHTS = {"goal": 10.0, "touch": 0.1}


def _term(function: Term) -> Term:
    TERMS[function.__name__] = function
    return function


@_term
def goal(step: Transition) -> np.ndarray:
    return step.scored


@_term
def touch(step: Transition) -> np.ndarray:
    return step.touched


@_term
def touch_strength(step: Transition) -> np.ndarray:
    change = (step.after.ball_velocity - step.before.ball_velocity)[:, None]
    return step.touched * (length(change) / BALL_MAX_SPEED)


@_term
def touch_to_goal(step: Transition) -> np.ndarray:
    change = (step.after.ball_velocity - step.before.ball_velocity)[:, None]
    return step.touched * (dot(change, step.to_net) / BALL_MAX_SPEED)


@_term
def air_touch(step: Transition) -> np.ndarray:
    height = np.maximum(step.after.ball[:, 2:3] - _AIR_TOUCH_FLOOR_Z, 0) / _AIR_TOUCH_RANGE_Z
    return (step.touched & (step.after.on_ground == 0)) * height


@_term
def speed_to_ball(step: Transition) -> np.ndarray:
    return dot(step.after.velocity, step.to_ball) / CAR_MAX_SPEED


@_term
def face_ball(step: Transition) -> np.ndarray:
    return dot(step.after.forward, step.to_ball)


@_term
def ball_to_goal(step: Transition) -> np.ndarray:
    return dot(step.after.ball_velocity[:, None], step.to_net) / BALL_MAX_SPEED


@_term
def ball_progress(step: Transition) -> np.ndarray:
    change = length(NETS - step.after.ball_position[:, None]) - length(NETS - step.before.ball_position[:, None])
    return (change[:, 1:] - change[:, :1]) / (2 * BACK_WALL_Y) * step.after.attack


@_term
def behind_ball(step: Transition) -> np.ndarray:
    return dot(step.to_ball, step.to_net)


@_term
def boost_gain(step: Transition) -> np.ndarray:
    return np.maximum(boost_change(step), 0)


@_term
def demo(step: Transition) -> np.ndarray:
    return step.demos


@_term
def demoed(step: Transition) -> np.ndarray:
    return step.demoed


@_term
def in_air(step: Transition) -> np.ndarray:
    return step.alive & (step.after.on_ground == 0)


@_term
def goal_speed(step: Transition) -> np.ndarray:
    since = np.where((step.scored > 0) & (step.since_touch_s <= _CREDIT_S), step.since_touch_s, np.inf)
    scorer = (np.arange(since.shape[1]) == since.argmin(axis=1)[:, None]) & np.isfinite(since)
    return scorer * (length(step.before.ball_velocity)[:, None] / _GOAL_SPEED_UNIT)


@_term
def team_goal_speed(step: Transition) -> np.ndarray:
    return (step.scored > 0) * goal_speed(step).sum(axis=1, keepdims=True)


@_term
def concede(step: Transition) -> np.ndarray:
    return (step.scored < 0) & (step.since_touch_s <= _CREDIT_S).any(axis=1, keepdims=True)


@_term
def own_goal(step: Transition) -> np.ndarray:
    return concede(step) & ~((step.scored > 0) & (step.since_touch_s <= _CREDIT_S)).any(axis=1, keepdims=True)


@_term
def played_ball_to_goal(step: Transition) -> np.ndarray:
    played = np.isfinite(step.since_touch_s).any(axis=1, keepdims=True)
    return played * ball_to_goal(step) * (step.seconds / _USUAL_STEP_S)


@_term
def speed_to_opponent(step: Transition) -> np.ndarray:
    scene = step.after
    offsets = scene.position[:, None] - scene.position[:, :, None]  # [M, C, C, 3] from each car to each
    targets = (scene.attack[:, None] != scene.attack) & step.alive[:, None] & step.alive[:, :, None]
    distances = np.where(targets, length(offsets), np.inf)
    speeds = dot(scene.velocity[:, :, None], offsets) / distances  # 0 where there is no target
    speed = np.take_along_axis(speeds, distances.argmin(axis=2)[..., None], axis=2)[..., 0]
    ramming = length(scene.velocity) >= _RAMMING_SPEED
    return speed / CAR_MAX_SPEED * np.where(ramming, 5, 1) * np.where(speed < 0, 0.01, 1)


@_term
def boost_pickup(step: Transition) -> np.ndarray:
    return np.maximum(_boost_rise(step), 0) * (step.after.cars[..., 2] < 2 * BALL_RADIUS)


@_term
def boost_spend(step: Transition) -> np.ndarray:
    return np.maximum(-_boost_rise(step), 0)


@_term
def boost_change(step: Transition) -> np.ndarray:
    return (np.sqrt(step.after.boost) - np.sqrt(step.before.boost)) / 10 * ~step.before.demolished  # sqrt(100)


@_term
def flip_reset(step: Transition) -> np.ndarray:
    wheels_on_ball = dot(step.after.up, step.to_ball) < -np.sqrt(0.5)
    return step.touched & wheels_on_ball & step.after.has_flip & ~step.before.has_flip


@_term
def speed(step: Transition) -> np.ndarray:
    return step.alive * length(step.after.velocity) / CAR_MAX_SPEED


@_term
def boost_kept(step: Transition) -> np.ndarray:
    return step.alive * np.sqrt(step.after.boost.clip(max=100)) / 10


@_term
def goal_side(step: Transition) -> np.ndarray:
    from_net = step.after.ball_position[:, None] - NETS[(step.after.attack > 0).astype(np.intp)]
    return dot(step.to_ball, from_net) / length(from_net)


@_term
def kickoff_touch(step: Transition) -> np.ndarray:
    return step.touched & ~step.before.ball_position[:, :2].any(axis=1, keepdims=True)


def _boost_rise(step: Transition) -> np.ndarray:
    """In tanks. What a respawn does to the tank is not the car's doing."""
    return (step.after.boost - step.before.boost) / 100 * ~step.before.demolished


class Rewards:
    """Computes all R terms, built-in and the user's own. Those that are not `needed` stay 0."""

    def __init__(self, own_terms: Mapping[str, str], slots: int) -> None:
        self._own = step_functions("terms", own_terms, slots)
        self._names = list(TERMS | self._own)
        self.default_weights = {name: _DEFAULT_WEIGHTS.get(name, 0.0) for name in self._names}
        self.needed = list(range(len(self._names)))

    def start(self, slots: np.ndarray) -> None:
        for term in self._own.values():
            term.start(slots)

    def compute(self, step: Transition, slots: np.ndarray) -> np.ndarray:  # [M] gives [M, C, R] float32
        rewards = np.zeros((*step.touched.shape, len(self._names)), np.float32)
        for column in self.needed:
            name = self._names[column]
            rewards[..., column] = self._own[name].values(step, slots) if name in self._own else TERMS[name](step)
        return rewards


@cache
def sharing_matrix(cars: int, team_spirit: float, zero_sum: float) -> np.ndarray:  # [C, C]
    """Multiplied by the cars' own rewards, it gives ((1 - t) own + t team's mean - z opponents' mean) / (1 + z).

    Dividing by 1 + z leaves a term that is zero-sum already, such as the goal, as it was.
    """
    mates = attack_signs(cars)[:, None] == attack_signs(cars)
    charge = zero_sum if cars > 1 else 0
    shares = (1 - team_spirit) * np.eye(cars) + np.where(mates, team_spirit, -charge) / team_size(cars)
    return (shares / (1 + charge)).astype(np.float32)
