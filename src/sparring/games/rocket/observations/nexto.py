"""What Nexto sees: a query about its own car, and a row for each car, the ball and each pad.

Shapes: M matches, C cars, E rows.
"""

import numpy as np

from sparring.games.rocket.state import (
    BIG_PADS,
    CAR_MAX_SPEED,
    CAR_MAX_SPIN,
    PAD_PLACES,
    PADS,
    Scene,
    half_turns,
)

_SELF, _OWN_TEAM, _OPPONENT, _BALL, _PAD = range(5)
_POSITION, _VELOCITY, _FORWARD, _UP, _SPIN = (slice(first, first + 3) for first in range(5, 20, 3))
_X, _Y = slice(5, 20, 3), slice(6, 20, 3)  # of all five vectors
_BOOST, _DEMOED, _ON_GROUND, _HAS_FLIP = range(20, 24)
_FEATURES = 24
_PAD_BOOST = np.where(np.isin(np.arange(PADS), BIG_PADS), 1, 0.12)


def observe(scene: Scene, padding: int) -> dict[str, np.ndarray]:
    """`query` [M, C, 32] and `entities` [M, C, 2 * padding + 35, 24], in which rows of zeros follow the real ones."""
    matches, count, _ = scene.cars.shape
    seats = np.arange(count)
    entities = np.zeros((matches, count, 2 * padding + 1 + PADS, _FEATURES), np.float32)
    rows = entities[:, :, : count + 1 + PADS]
    rows[:] = _world(scene)[:, None]
    rows[:, seats, seats, _SELF] = 1
    rows[:, :, :count, _OWN_TEAM] = scene.attack[:, None] == scene.attack
    rows[:, :, :count, _OPPONENT] = scene.attack[:, None] != scene.attack

    query = np.concatenate([rows[:, seats, seats], scene.controls], axis=-1)
    query[..., _POSITION.start : _SPIN.stop] *= np.tile(half_turns(count), 5)

    # Each car's nose is turned to +y, which includes orange's half turn.
    rows[..., _POSITION] -= rows[:, seats, seats, None, _POSITION]
    heading = np.arctan2(query[..., _FORWARD.start], query[..., _FORWARD.start + 1])
    cos, sin = ((part * scene.attack)[..., None, None] for part in (np.cos(heading), np.sin(heading)))
    x, y = rows[..., _X], rows[..., _Y]
    rows[..., _X], rows[..., _Y] = x * cos - y * sin, x * sin + y * cos
    return {"query": query, "entities": entities}


def _world(scene: Scene) -> np.ndarray:  # [M, E, 24]
    matches, count, _ = scene.cars.shape
    rows = np.zeros((matches, count + 1 + PADS, _FEATURES), np.float32)
    cars, ball, pads = rows[:, :count], rows[:, count], rows[:, count + 1 :]
    cars[..., _POSITION], cars[..., _VELOCITY], cars[..., _SPIN] = scene.position, scene.velocity, scene.spin
    cars[..., _FORWARD], cars[..., _UP] = scene.forward, scene.up
    cars[..., _BOOST], cars[..., _DEMOED] = scene.boost / 100, scene.demolished
    cars[..., _ON_GROUND], cars[..., _HAS_FLIP] = scene.on_ground, scene.has_flip
    ball[:, _BALL] = 1
    ball[:, _POSITION], ball[:, _VELOCITY], ball[:, _SPIN] = scene.ball_position, scene.ball_velocity, scene.ball_spin
    pads[..., _PAD], pads[..., _POSITION] = 1, PAD_PLACES
    pads[..., _BOOST], pads[..., _DEMOED] = _PAD_BOOST, scene.pads == 0
    rows[..., _POSITION.start : _VELOCITY.stop] /= CAR_MAX_SPEED
    rows[..., _SPIN] /= CAR_MAX_SPIN
    return rows
