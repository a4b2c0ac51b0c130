"""Makes any line-up look like a mode that the policy was trained for."""

from collections.abc import Collection, Sequence

import numpy as np

from sparring.games.rocket.observations.cropping import nearest_cars
from sparring.games.rocket.state import CAR_REST_Z, Car, Scene

_STAND_IN_PLACE = (-2688.0, -4608.0, CAR_REST_Z)  # one of blue's respawn spots
_STAND_IN_RESPAWN_S = 2.0


def seated(scene: Scene, teams: Sequence[int], own: int, trained: Collection[int]) -> tuple[Scene, int]:
    """`scene` has one match with cars in any order. The result has one of the `trained` numbers of cars.

    Of too many cars, those nearest to car `own` stay. Empty seats get demolished cars. Also gives the seat of `own`.
    """
    sides = [[car for car, team in enumerate(teams) if team == side] for side in (0, 1)]
    sizes = sorted(cars // 2 for cars in trained if cars > 1)
    if 1 in trained and (len(teams) == 1 or not sizes):
        return _alone(scene, own, orange=teams[own] == 1), 0
    largest = max(len(side) for side in sides)
    size = next((size for size in sizes if size >= largest), sizes[-1])
    room = max(size, largest)
    whole = Scene.zeros(1, 2 * room)
    whole.ball[:], whole.pads[:] = scene.ball, scene.pads
    whole.position[:] = np.outer(whole.attack, _STAND_IN_PLACE)
    whole.cars[..., 2], whole.forward[..., 1], whole.up[..., 2] = CAR_REST_Z, whole.attack, 1
    whole.cars[..., Car.RESPAWN_S], whole.on_ground[:] = _STAND_IN_RESPAWN_S, 1
    for first, side in zip((0, room), sides, strict=True):
        seats = slice(first, first + len(side))
        whole.cars[:, seats], whole.controls[:, seats] = scene.cars[:, side], scene.controls[:, side]
    cropped, seat = nearest_cars(whole, np.array([teams[own] * room + sides[teams[own]].index(own)]), size)
    return cropped, int(seat[0])


def _alone(scene: Scene, own: int, *, orange: bool) -> Scene:
    """A lone car is blue, so orange has the field turned half round."""
    lone = Scene(
        scene.ball.copy(), scene.cars[:, [own]], scene.pads[:, :: -1 if orange else 1], scene.controls[:, [own]]
    )
    if orange:
        lone.ball[:] *= (-1, -1, 1) * 3
        lone.cars[..., : Car.BOOST] *= (-1, -1, 1) * 5
    return lone
