"""`relative` for teams: the order of cars does not matter, and it adds the previous action, pads and more on each car.

Shapes: M matches, C cars.
"""

from typing import NamedTuple

import numpy as np

from sparring.games.rocket.observations.relative import LENGTH, NEAR, own_view, unit
from sparring.games.rocket.state import BIG_PADS, PAD_PLACES, Car, Scene, other_cars, team_size

_BIG = np.array(BIG_PADS)
_OUT_OF_REACH = np.float32(1e9)
_PAD_TERMS = -2 * PAD_PLACES[:, :2].T
_PAD_SQUARES = np.square(PAD_PLACES[:, :2]).sum(axis=1)
_OTHER = 4 * 3 + 8


class Parts(NamedTuple):
    own: np.ndarray  # [M, C, 74]
    others: np.ndarray  # [M, C, C - 1, 20]
    frame: np.ndarray  # [M, C, 3, 3] each car's axes
    seats: np.ndarray  # [M, C, C - 1] which of all M * C cars the others are


def observe_sorted(scene: Scene, padding: int) -> np.ndarray:  # [M, C, 54 + 40 * padding]
    """Mates and then opponents, each nearest first. So the nearest opponent has one place in every mode."""
    seen = parts(scene)
    return padded(seen.own, seen.others, padding)


def padded(own: np.ndarray, others: np.ndarray, padding: int) -> np.ndarray:
    """Joins `own` [M, C, size] and `others` [M, C, C - 1, features], with zeros for the cars that a mode lacks."""
    matches, count, _, features = others.shape
    rows = np.zeros((matches, count, 2 * padding - 1, features), np.float32)
    rows[:, :, other_cars(count, padding)[1]] = others
    return np.concatenate([own, rows.reshape(matches, count, -1)], axis=-1)


def observe_entities(scene: Scene, padding: int) -> dict[str, np.ndarray]:
    """`state` [M, C, 74], and `cars` [M, C, 2 * padding - 1, 21], whose last column is 1 for a mate, else -1."""
    own, others, *_ = parts(scene)
    matches, count, _ = own.shape
    rows = np.zeros((matches, count, 2 * padding - 1, _OTHER + 1), np.float32)
    rows[:, :, : count - 1, :-1] = others
    rows[:, :, : count - 1, -1] = np.where(np.arange(1, count) < team_size(count), 1, -1)
    return {"state": own, "cars": rows}


def parts(scene: Scene) -> Parts:
    matches, count, _ = scene.cars.shape
    own, frame, to_ball = own_view(scene)
    place = scene.position
    scalars = np.stack(
        [
            to_ball * LENGTH,
            scene.boost / 100,
            ~scene.demolished,
            scene.on_ground,
            scene.has_flip,
            scene.cars[..., Car.SUPERSONIC_S] > 0,
        ],
        axis=-1,
    )
    own = np.concatenate([own, scalars[..., -2:], scene.controls, *_pads(scene, frame)], axis=-1)

    others = np.arange(matches)[:, None, None] * count + _nearest_first(scene)  # [M, C, C - 1] among all M * C cars
    theirs = scene.cars.reshape(matches * count, -1).take(others, axis=0)
    offset = theirs[..., Car.POSITION] - place[:, :, None]
    direction, distance = unit(offset)
    vectors = np.stack([direction, offset * LENGTH, theirs[..., Car.VELOCITY] * LENGTH, theirs[..., Car.FORWARD]], 3)
    local = (vectors.reshape(matches, count, 4 * (count - 1), 3) @ frame).reshape(matches, count, count - 1, 12)
    apart = np.stack([distance * LENGTH, NEAR / (NEAR + distance)], axis=-1)
    seen = np.concatenate([local, apart, scalars.reshape(matches * count, -1).take(others, axis=0)], axis=-1)
    return Parts(own, seen, frame, others)


def _nearest_first(scene: Scene) -> np.ndarray:  # [M, C, C - 1] seats
    count = scene.cars.shape[1]
    others = other_cars(count, team_size(count))[0]
    if count <= 2:
        return others[None]
    offset = (scene.position[:, others] - scene.position[:, :, None]).astype(np.float64)
    # A kickoff has exact ties, which a slight bias breaks the same way for both teams.
    bias = (offset[..., 0] * 1e-3 + offset[..., 1] * 1e-4) * scene.attack[:, None]
    groups = 2 * (np.arange(1, count) >= team_size(count)) + scene.demolished[:, others]
    keys = np.sqrt(np.einsum("...i,...i", offset, offset)) + bias + groups * 1e5
    return others[np.arange(count)[:, None], keys.argsort(axis=2)]


def _pads(scene: Scene, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # [M, C, 6] twice
    """The way to the nearest pad that is up, and to the nearest big one; and the timers of the big ones."""
    place, orange = scene.position, scene.attack[:, None] < 0
    # Orange works on the turned field, so that ties fall alike. Its own squared distance is the same for every pad.
    timers = np.where(orange, scene.pads[:, None, ::-1], scene.pads[:, None])  # [M, C, PADS]
    flat = place[..., :2] * scene.attack[:, None]
    costs = flat[..., :1] * _PAD_TERMS[0] + flat[..., 1:] * _PAD_TERMS[1] + _PAD_SQUARES + (timers > 0) * _OUT_OF_REACH
    pads = np.stack([costs.argmin(axis=2), _BIG[costs[..., _BIG].argmin(axis=2)]], axis=-1)
    ways = (PAD_PLACES[np.where(orange, len(PAD_PLACES) - 1 - pads, pads)] - place[:, :, None]) * LENGTH @ frame
    return ways.reshape(*place.shape[:2], 6), timers[..., _BIG] / 10
