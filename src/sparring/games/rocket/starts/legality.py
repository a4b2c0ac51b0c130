"""Whether a scene can begin a match. Shapes: M matches, C cars."""

import numpy as np

from sparring.games.rocket.state import (
    BACK_WALL_Y,
    BALL_MAX_SPEED,
    BALL_RADIUS,
    BALL_REST_Z,
    CAR_MAX_SPEED,
    CAR_MAX_SPIN,
    CEILING_Z,
    CORNER_SUM,
    CROSSBAR_Z,
    GOAL_POST_X,
    NET_Y,
    SIDE_WALL_X,
    Scene,
)

# The Octane's hitbox, along its forward, right and up.
_HALF_BOX = np.array([60.25, 43.35, 19.33], np.float32)
_BOX_CENTRE = np.array([13.88, 0, 20.75], np.float32)
_RAMP_RADIUS = 150.0  # of the tightest ramp, so that no true state is refused
_SLACK = 3.0  # bodies in contact sink a little into each other
_LEAST_CAR_CLEARANCE = 10.0
_WHEEL_REACH = 25.0
_BALL_MAX_SPIN = 6.0
_ROUNDING = 1.01


def faults(scene: Scene) -> dict[str, np.ndarray]:
    """For each reason why a scene can be illegal, which matches [M] it applies to."""
    with np.errstate(invalid="ignore", over="ignore"):
        limits = [
            (scene.ball_velocity[:, None], BALL_MAX_SPEED),
            (scene.ball_spin[:, None], _BALL_MAX_SPIN),
            (scene.velocity, CAR_MAX_SPEED),
            (scene.spin, CAR_MAX_SPIN),
        ]
        too_fast = [(np.linalg.norm(vectors, axis=2) > most * _ROUNDING).any(axis=1) for vectors, most in limits]
        axes = np.stack([scene.forward, np.cross(scene.up, scene.forward), scene.up], axis=2)  # [M, C, 3, 3]
        centres = scene.position + _BOX_CENTRE @ axes
        skew = np.abs(axes @ axes.swapaxes(2, 3) - np.eye(3)).max(axis=(1, 2, 3))
        return {
            "a number is not finite": ~(np.isfinite(scene.ball).all(axis=1) & np.isfinite(scene.cars).all(axis=(1, 2))),
            "the ball is outside the field": (_clearance(scene.ball_position) < BALL_RADIUS - _SLACK),
            "the ball is in a goal": scene.goal != 0,
            "a car is outside the field": (_clearance(scene.position) < _LEAST_CAR_CLEARANCE).any(axis=1),
            "a car's forward and up are not unit vectors at right angles": skew > 1e-2,
            "a speed or a spin is beyond the game's limit": np.any(too_fast, axis=0),
            "a car's boost is below empty or above full": ((scene.boost < 0) | (scene.boost > 100.01)).any(axis=1),
            "a car overlaps the ball": _touches_ball(scene, centres, axes),
            "two cars overlap": _cars_overlap(centres, axes),
        }


def is_legal(scene: Scene) -> np.ndarray:  # [M]
    return ~np.any(list(faults(scene).values()), axis=0)


def settle(scene: Scene) -> None:
    """Fills in what follows from the positions."""
    with np.errstate(invalid="ignore"):
        scene.on_ground[:] = _clearance(scene.position - _WHEEL_REACH * scene.up) < 0
    # The engine lets a ball with no motion sleep, even in the air.
    scene.ball_velocity[(scene.ball[:, 2] > BALL_REST_Z + 1) & ~scene.ball_velocity.any(axis=1), 2] = -1e-3


def _clearance(points: np.ndarray) -> np.ndarray:  # [..., 3] -> [...]
    """The distance to the nearest surface; below 0 outside the field and the nets."""
    x, y, z = np.abs(points[..., 0]), np.abs(points[..., 1]), points[..., 2]
    wall = np.minimum(np.minimum(SIDE_WALL_X - x, BACK_WALL_Y - y), (CORNER_SUM - x - y) / np.sqrt(2))
    level = np.minimum(z, CEILING_Z - z)
    ramp = _RAMP_RADIUS - np.hypot(_RAMP_RADIUS - wall, _RAMP_RADIUS - level)
    field = np.where(np.maximum(wall, level) < _RAMP_RADIUS, ramp, np.minimum(wall, level))
    between_posts = np.minimum(np.minimum(GOAL_POST_X - x, NET_Y - y), np.minimum(z, CROSSBAR_Z - z))
    return np.maximum(field, between_posts)


def _touches_ball(scene: Scene, centres: np.ndarray, axes: np.ndarray) -> np.ndarray:  # [M]
    local = np.einsum("mcij,mcj->mci", axes, scene.ball_position[:, None] - centres)
    gaps = np.linalg.norm(np.maximum(np.abs(local) - _HALF_BOX, 0), axis=2)
    return (gaps < BALL_RADIUS - _SLACK).any(axis=1)


def _cars_overlap(centres: np.ndarray, axes: np.ndarray) -> np.ndarray:  # [M]
    """Two boxes are apart if a face of either has the other wholly beyond it. That errs towards an overlap."""
    offsets = np.abs(np.einsum("maij,mabj->mabi", axes, centres[:, None] - centres[:, :, None]))
    reaches = np.abs(np.einsum("maij,mbkj->mabik", axes, axes)) @ _HALF_BOX + _HALF_BOX
    apart = (offsets > reaches - _SLACK).any(axis=3)  # [M, C, C]
    return ~(apart | apart.swapaxes(1, 2) | np.eye(centres.shape[1], dtype=bool)).all(axis=(1, 2))
