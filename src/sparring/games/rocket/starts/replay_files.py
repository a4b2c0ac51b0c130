"""Reads the states of play in one of the game's own .replay files, through subtr-actor. Shapes: N samples, C cars."""

import re
from pathlib import Path

import numpy as np
import subtr_actor

from sparring.core.errors import SparringError
from sparring.games.rocket.settings import CARS
from sparring.games.rocket.starts.legality import is_legal
from sparring.games.rocket.state import Car, Scene

LARGEST_REPLAY_BYTES = 64 << 20
# A body is its position, forward, up, velocity and spin, as in `Car`.
_GLOBAL_FEATURES, _PLAYER_FEATURES = ["BallRigidBodyBasis", "BallHasBeenHit"], ["PlayerRigidBodyBasis", "PlayerBoost"]
_BODY = Car.SPIN.stop
_SPIN_UNIT, _FULL_TANK = 0.01, 255
_OTHER_FIELDS = re.compile("hoops|shattershot|labs|throwback|^ko_", re.IGNORECASE)  # in a map's name


def read_states(path: Path, every_s: float) -> Scene:
    """One scene for each `every_s` of play in which the ball is live, and every car is on the field and moving."""
    try:
        if path.stat().st_size > LARGEST_REPLAY_BYTES:
            raise SparringError(f"{path} is over {LARGEST_REPLAY_BYTES >> 20} MiB, which no replay is")
        notes, samples = subtr_actor.get_ndarray_with_info_from_replay_filepath(
            str(path), _GLOBAL_FEATURES, _PLAYER_FEATURES, fps=1 / every_s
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
    return _states_of_play(samples, CARS[mode])


def _states_of_play(samples: np.ndarray, cars: int) -> Scene:
    scene, players = Scene.zeros(len(samples), cars), samples[:, _BODY + 1 :].reshape(len(samples), cars, _BODY + 1)
    scene.ball_position[:], scene.ball_velocity[:] = samples[:, Car.POSITION], samples[:, Car.VELOCITY]
    scene.ball_spin[:] = samples[:, Car.SPIN] * _SPIN_UNIT
    scene.cars[..., :_BODY], scene.boost[:] = players[..., :_BODY], players[..., _BODY] * 100 / _FULL_TANK
    scene.spin[:] *= _SPIN_UNIT
    # The ball stands still after a goal, and a demolished car stays where it was, with or without its speed.
    is_live = (samples[:, _BODY] > 0) & scene.ball_velocity.any(axis=1)
    has_moved = (scene.position != np.roll(scene.position, 1, axis=0)).any(axis=2).all(axis=1)
    return scene[np.flatnonzero(is_live & has_moved & is_legal(scene))]
