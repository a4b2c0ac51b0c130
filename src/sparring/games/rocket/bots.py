"""The scripted bot: it stays on the ground, swings round behind the ball and drives it at the goal."""

import numpy as np

from sparring.games.rocket.actions import action_for
from sparring.games.rocket.state import BACK_WALL_Y, SIDE_WALL_X, Ball, Car, Scene

_AIM_Y = 5300.0  # just inside the goal
_CHASE_SPEED = 1500.0  # for guessing where the ball will be on arrival
_CONTACT = 90.0  # from the ball's centre to the point to hit
_TURN_LAG_S = 0.08
_POST_X = 750.0  # a car passes safely inside the post
_REACH = np.array([SIDE_WALL_X, BACK_WALL_Y], np.float32) - 100

_COAST, _DRIVE, _BOOST, _SLIDE = range(4)
_GEARS: tuple[dict[str, int], ...] = ({}, {"throttle": 1}, {"throttle": 1, "boost": 1}, {"throttle": 1, "handbrake": 1})
_GROUND = np.array([[action_for(steer=turn, yaw=turn, **gear) for turn in (-1, 0, 1)] for gear in _GEARS])
_JUMP = action_for(jump=1)


def scripted(scene: Scene) -> np.ndarray:  # [M, C] rows of the action table
    """What the bot would do in each car's place. Points on the floor are complex, x + iy; angles are in radians."""
    cars = scene.cars
    place = _flat(cars[..., Car.POSITION])
    speed = np.abs(_flat(cars[..., Car.VELOCITY]))
    ball = _flat(scene.ball[:, None, Ball.POSITION])
    lead_s = np.minimum(np.abs(ball - place) / _CHASE_SPEED, 1.0)
    ball = _on_field(ball + lead_s * _flat(scene.ball[:, None, Ball.VELOCITY]))

    shot = 1j * _AIM_Y * scene.attack - ball
    shot /= np.abs(shot)
    approach = ball - _CONTACT * shot - place
    distance = np.abs(approach)
    # Steering wide of the ball, by more the worse the car is lined up, curves its path onto the line of the shot.
    off_line = np.angle(approach * shot.conj())
    swing = np.clip(0.8 * off_line, -0.9, 0.9)
    target = _on_field(place + approach * np.exp(1j * swing) * 0.7)
    # From inside a net, leave by its mouth.
    in_net = np.abs(place.imag) > BACK_WALL_Y
    target = np.where(in_net, np.clip(target.real, -_POST_X, _POST_X) + 1j * np.sign(place.imag) * _REACH[1], target)

    # The error is measured in the car's own plane, so that it also finds its way down a wall.
    to_target = np.stack([(target - place).real, (target - place).imag, -cars[..., 2]], axis=-1)
    up = cars[..., Car.UP]
    right = np.cross(up, cars[..., Car.FORWARD])
    error = np.arctan2((to_target * right).sum(axis=-1), (to_target * cars[..., Car.FORWARD]).sum(axis=-1))
    coming = error - _TURN_LAG_S * (cars[..., Car.SPIN] * up).sum(axis=-1)  # allows for the turn under way
    turn = np.sign(coming).astype(np.intp) * (np.abs(coming) > 0.04)

    error = np.abs(error)
    # Boost when lined up, ease off for a tight turn near the ball, and slide when facing away.
    gear = np.full(turn.shape, _DRIVE)
    gear[(error < 0.3) & (cars[..., Car.ON_GROUND] > 0)] = _BOOST
    gear[(error > 0.6) & (speed > 900) & (distance < 1000)] = _COAST
    gear[(error > 1.6) & (speed > 500)] = _SLIDE
    # A fresh press of jump rights a car that lies on its roof.
    on_roof = (up[..., 2] < -0.7) & (cars[..., 2] < 60) & (cars[..., Car.HOLDING_JUMP] == 0)
    return np.where(on_roof, _JUMP, _GROUND[gear, turn + 1])


def _flat(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., 0] + 1j * vectors[..., 1]


def _on_field(points: np.ndarray) -> np.ndarray:
    return np.clip(points.real, -_REACH[0], _REACH[0]) + 1j * np.clip(points.imag, -_REACH[1], _REACH[1])
