"""The built-in observations. They need NumPy only, because they are copied into an exported bot.

Each takes a scene of M matches and C cars, and the cars a team to leave room for. It gives [M, C, size], or several
arrays by name, of which one of [M, C, rows, features] is a set of entities.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from sparring.games.rocket.observations import nexto, prediction, relative, rlgym_v1, rlgym_v2, unordered
from sparring.games.rocket.observations.scales import V1_SCALES, V2_SCALES, Scales
from sparring.games.rocket.state import Scene

Builder = Callable[[Scene, int], np.ndarray | dict[str, np.ndarray]]

BUILDERS: dict[str, Builder] = {
    "rlgym": rlgym_v2.observe,
    "rlgym-v1": rlgym_v1.observe,
    "rlgym-v1-advanced": rlgym_v1.observe_advanced,
    "relative": relative.observe,
    "sorted": unordered.observe_sorted,
    "predictive": prediction.observe,
    "entities": unordered.observe_entities,
    "nexto": nexto.observe,
}
DEFAULT_SCALES = {"rlgym": V2_SCALES, "rlgym-v1": V1_SCALES, "rlgym-v1-advanced": V1_SCALES}


def builder_for(view: Mapping[str, Any]) -> Builder | None:
    """For these keys of a `[game]` table. None if the observation is the user's own."""
    name = view["observation"]
    if name not in DEFAULT_SCALES:
        return BUILDERS.get(name)
    stated = {key: view[key] for key in Scales._fields if key in view}
    scales = {key: tuple(value) if isinstance(value, list) else value for key, value in stated.items()}
    return partial(BUILDERS[name], scales=DEFAULT_SCALES[name]._replace(**scales))  # type: ignore[call-arg, arg-type]


def by_name(built: np.ndarray | dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return built if isinstance(built, dict) else {"state": built}
