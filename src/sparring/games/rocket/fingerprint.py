"""What an observation gives for fixed scenes, and the rows of an action table.

Stored fingerprints depend on these scenes, so they come from no setter and must never change.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sparring.games.common.projection import Projection, fixed_random
from sparring.games.rocket.settings import CARS, ViewSettings
from sparring.games.rocket.state import PADS, Car, Scene, axes_of
from sparring.games.rocket.views import PlayerInterface

_MATCHES = 32
_GROUPS = 128
_FIELD = np.array([3800, 4900, 900])
_FLAGS = [Car.HOLDING_JUMP, Car.HAS_JUMPED, Car.IS_JUMPING, Car.HAS_FLIPPED, Car.HAS_DOUBLE_JUMPED]
_TIMERS = [Car.BOOSTING_S, Car.SUPERSONIC_S, Car.HANDBRAKE, Car.FLIP_S, Car.SINCE_JUMP_S]


def fixed_outputs(table: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Projection]]]:
    """`table` has the keys of `ViewSettings`. An observation with noise in it is left out."""
    settings = ViewSettings.model_validate({key: table[key] for key in ViewSettings.model_fields if key in table})
    interface = PlayerInterface(settings, [CARS[mode] for mode in settings.modes])
    yield "actions", {"table": Projection.of(interface.table[None], "actions", _GROUPS)}
    for mode in settings.modes:
        first, second = (
            {name: _projected(array, mode) for name, array in interface.observe(_scenes(mode)).items()} for _ in "12"
        )
        if all(first[name].is_close(second[name]) for name in first):
            yield f"observation/{mode}", first


def _projected(array: np.ndarray, mode: str) -> Projection:  # [M, C, ...]
    return Projection.of(array.reshape(-1, *array.shape[2:]), mode, _GROUPS)


def _scenes(mode: str) -> Scene:
    """Every field varies, and no two distances tie, so that rounding cannot change an order."""
    rng, lead = fixed_random(mode), (_MATCHES, CARS[mode])
    scene = Scene.zeros(*lead)
    for vectors, most in ((scene.ball_velocity, 2000), (scene.velocity, 1300), (scene.ball_spin, 3), (scene.spin, 3)):
        vectors[:] = rng.uniform(-most, most, vectors.shape)
    for places in (scene.ball_position, scene.position):
        places[:] = rng.uniform(-_FIELD, _FIELD, places.shape) + np.array([0, 0, 1000])
    grounded = rng.random_sample(lead) < 0.5
    angles = rng.uniform(-np.pi, np.pi, (*lead, 3)) * np.where(grounded[..., None], (0, 1, 0), (0.5, 1, 1))
    scene.forward[:], scene.up[:] = axes_of(angles)
    scene.on_ground[:], scene.position[grounded, 2] = grounded, 17
    scene.boost[:] = rng.uniform(-10, 110, lead).clip(0, 100)
    scene.cars[..., _FLAGS] = rng.random_sample((*lead, len(_FLAGS))) < 0.3
    scene.cars[..., _TIMERS] = rng.uniform(-1, 1, (*lead, len(_TIMERS))).clip(0)
    scene.cars[..., Car.RESPAWN_S] = rng.uniform(-15, 3, lead).clip(0)
    scene.pads[:] = rng.uniform(-4, 4, (_MATCHES, PADS)).clip(0)
    scene.controls[:] = rng.randint((-1, -1, -1, -1, -1, 0, 0, 0), 2, scene.controls.shape)
    return scene
