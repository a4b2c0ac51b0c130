"""Reads the states of play in one of the game's own .replay files, through subtr-actor. Shapes: N samples, C cars."""

import re
from pathlib import Path

import numpy as np
import subtr_actor

from sparring.core.errors import SparringError
from sparring.games.rocket.settings import CARS
from sparring.games.rocket.starts.legality import is_legal
from sparring.games.rocket.state import Car, Scene, length

LARGEST_REPLAY_BYTES = 64 << 20
# A body is its position, forward, up, velocity and spin as last updated; one more number; and its position and
# quaternion at the sample's time.
_BALL_FEATURES = ["BallRigidBodyBasis", "BallHasBeenHit", "InterpolatedBallRigidBodyNoVelocities"]
_PLAYER_FEATURES = ["PlayerRigidBodyBasis", "PlayerBoost", "InterpolatedPlayerRigidBodyNoVelocities"]
_MOTION, _EXTRA, _NOW, _BODY = slice(0, 15), 15, slice(16, 19), 23
_SAMPLES_PER_S = 30  # a replay's own rate
_STILL_SAMPLES = 6  # in so many, a car that moves has had an update
_SPIN_UNIT, _FULL_TANK = 0.01, 255
_OTHER_FIELDS = re.compile("hoops|shattershot|labs|throwback|^ko_", re.IGNORECASE)  # in a map's name


def read_states(path: Path, every_s: float) -> Scene:
    """One scene for each `every_s` of play in which the ball is live, and every car is on the field and moving."""
    try:
        if path.stat().st_size > LARGEST_REPLAY_BYTES:
            raise SparringError(f"{path} is over {LARGEST_REPLAY_BYTES >> 20} MiB, which no replay is")
        notes, samples = subtr_actor.get_ndarray_with_info_from_replay_filepath(
            str(path), _BALL_FEATURES, _PLAYER_FEATURES, fps=_SAMPLES_PER_S
        )
    except OSError as error:
        raise SparringError(f"{path} cannot be read: {error.strerror or error}") from None
    except (SparringError, KeyboardInterrupt):
        raise
    except BaseException as error:  # the parser raises bare exceptions, and its panics are not even those
        raise SparringError(f"{path} is cut off, or is not a Rocket League replay ({str(error)[:200]!r})") from None
    replay = notes["replay_meta"]
    mode, field = f"{len(replay['team_zero'])}v{len(replay['team_one'])}", dict(replay["all_headers"]).get("MapName")
    if _OTHER_FIELDS.search(str(field)):
        raise SparringError(f"{path} was played on {field!r}, which is not a standard field")
    if mode not in CARS:
        raise SparringError(f"{path} has the players of a {mode}, counting any who left; use {', '.join(CARS)}")
    return _states_of_play(samples.reshape(len(samples), 1 + CARS[mode], _BODY), round(every_s * _SAMPLES_PER_S))


def _states_of_play(bodies: np.ndarray, stretch: int) -> Scene:  # [N, 1 + C, _BODY], the ball first
    """A replay updates its bodies in turn. Of each `stretch` of samples, this takes the least out of date."""
    scene, ball, cars = Scene.zeros(len(bodies), bodies.shape[1] - 1), bodies[:, 0], bodies[:, 1:]
    scene.ball[:] = np.column_stack([ball[:, Car.POSITION], ball[:, Car.VELOCITY], ball[:, Car.SPIN] * _SPIN_UNIT])
    scene.cars[..., _MOTION], scene.boost[:] = cars[..., _MOTION], cars[..., _EXTRA] * 100 / _FULL_TANK
    scene.spin[:] *= _SPIN_UNIT
    # The ball stands still after a goal, and a demolished car stays where it was, with or without its speed.
    is_usable = (ball[:, _EXTRA] > 0) & scene.ball_velocity.any(axis=1) & is_legal(scene)
    for shift in (-_STILL_SAMPLES, _STILL_SAMPLES):
        is_usable &= (scene.position != np.roll(scene.position, shift, axis=0)).any(axis=2).all(axis=1)
    rows = np.flatnonzero(is_usable)
    rows = rows[length(bodies[rows, :, _NOW] - bodies[rows, :, Car.POSITION]).max(axis=1).argsort(kind="stable")]
    return scene[rows[np.unique(rows // min(stretch, len(bodies) + 1), return_index=True)[1]]]
