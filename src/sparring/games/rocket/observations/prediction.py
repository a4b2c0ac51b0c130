"""`sorted`, with where the ball is going and when each car can get there.

A small network is slow to learn products such as velocity times time. Shapes: M matches, C cars, T times.
"""

import numpy as np

from sparring.games.rocket.observations.relative import LENGTH, unit
from sparring.games.rocket.observations.unordered import padded, parts
from sparring.games.rocket.state import (
    BACK_WALL_Y,
    BALL_RADIUS,
    BALL_REST_Z,
    GOAL_POST_X,
    NETS,
    SIDE_WALL_X,
    Scene,
    dot,
    half_turns,
)

_GRAVITY = 650
_BOUNCE = 0.6  # the share of its speed into a surface that the ball keeps
_WALLS = np.array([SIDE_WALL_X, BACK_WALL_Y], np.float32) - np.float32(BALL_RADIUS)
_LONGEST_S = 3
_CRUISING_SPEED = 1400  # without boost
_HALF_TURN_S = 1.2
_CONTACT = 200  # about as far apart as a car and the ball can be and touch


def observe(scene: Scene, padding: int) -> np.ndarray:  # [M, C, 68 + 64 * padding]
    own, others, frame, seats = parts(scene)
    matches, count, _ = own.shape
    place, forward, velocity = scene.position.copy(), scene.forward.copy(), scene.velocity.copy()
    turn = half_turns(count)

    speed = (dot(velocity, forward).clip(min=0) + _CRUISING_SPEED) / 2 + 3 * scene.boost.clip(max=100)
    ball = scene.ball_position[:, None]
    for _ in range(2):  # the time to reach the ball depends on where it is by then
        way, distance = unit(ball - place)
        seconds = (distance / speed + (1 - dot(way, forward)) * (_HALF_TURN_S / 2)).clip(max=_LONGEST_S)
        ball = ball_after(scene, seconds)
    way, _ = unit(ball - place)
    shot, _ = unit(turn * NETS[0] - ball)

    offset, closing = scene.ball_position[:, None] - place, velocity - scene.ball_velocity[:, None]
    passing_s = (dot(offset, closing) / (dot(closing, closing) + 1)).clip(0, 1)
    miss = ball_after(scene, passing_s) - place - velocity * passing_s[..., None]
    local = np.stack([way, shot, (ball - place) * LENGTH, miss / _CONTACT], axis=2) @ frame
    local[:, :, -1] = np.tanh(local[:, :, -1])

    lined_up = [dot(way, shot), way[..., 0] * shot[..., 1] - way[..., 1] * shot[..., 0]]
    numbers = np.stack([seconds, 1 / (1 + 2 * seconds), dot(way, forward), *lined_up, passing_s], axis=-1)
    motion = np.concatenate([place * turn, velocity * turn], axis=-1) * LENGTH
    threats = _threats(scene)[:, None]
    threats = np.where(scene.attack[:, None] > 0, threats, threats[..., ::-1])
    mine = [own, local.reshape(matches, count, -1), numbers, motion[..., 3:], ball * turn * LENGTH, threats]
    theirs = np.concatenate([numbers, motion], axis=-1).reshape(matches * count, -1).take(seats, axis=0)
    return padded(np.concatenate(mine, axis=-1), np.concatenate([others, theirs], axis=-1), padding)


def ball_after(scene: Scene, seconds: np.ndarray) -> np.ndarray:  # [M, T] gives [M, T, 3]
    """Roughly: it bounces once off each flat wall and twice off the floor, and there is no drag, spin or goal."""
    ball = scene.ball_position[:, None] + scene.ball_velocity[:, None] * seconds[..., None]
    flat = ball[..., :2]
    flat -= (1 + _BOUNCE) * (flat - flat.clip(-_WALLS, _WALLS))
    height, rise = (scene.ball_position[:, 2:] - BALL_REST_Z).clip(min=0), scene.ball_velocity[:, 2:]
    impact = np.sqrt(rise * rise + 2 * _GRAVITY * height)
    z, since = height + seconds * (rise - _GRAVITY / 2 * seconds), seconds - (rise + impact) / _GRAVITY
    for _ in range(2):  # each arc is below the floor outside its own time, so the highest is the right one
        impact = impact * _BOUNCE
        z, since = np.maximum(z, since * (impact - _GRAVITY / 2 * since)), since - 2 * impact / _GRAVITY
    ball[..., 2] = z.clip(min=0) + BALL_REST_Z
    return ball


def _threats(scene: Scene) -> np.ndarray:  # [M, 2] to the goal that blue attacks, and to the other
    """From 0 to 1: how soon the ball would reach that goal line, and how well between the posts."""
    (x, y, _), (across, along, _) = scene.ball_position.T[..., None], scene.ball_velocity.T[..., None]
    ends = np.array([1, -1], np.float32)
    seconds = (BACK_WALL_Y - y * ends).clip(min=0) / (along * ends).clip(min=1)
    return (1.5 - np.abs(x + across * seconds) / GOAL_POST_X).clip(0, 1) * np.exp(-seconds / _LONGEST_S)
