"""The built-in observations. They need NumPy only, because an exported bot carries them.

Each takes a scene of M matches and C cars, and the cars a team to leave room for. It gives [M, C, size], or several
arrays by name, of which one of [M, C, rows, features] is a set of entities.
"""

from collections.abc import Callable

import numpy as np

from sparring.games.rocket.observations import nexto, relative, rlgym_v1, rlgym_v2, unordered
from sparring.games.rocket.state import Scene

Builder = Callable[[Scene, int], np.ndarray | dict[str, np.ndarray]]

BUILDERS: dict[str, Builder] = {
    "rlgym": rlgym_v2.observe,
    "rlgym-v1": rlgym_v1.observe,
    "rlgym-v1-advanced": rlgym_v1.observe_advanced,
    "relative": relative.observe,
    "sorted": unordered.observe_sorted,
    "entities": unordered.observe_entities,
    "nexto": nexto.observe,
}


def by_name(built: np.ndarray | dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return built if isinstance(built, dict) else {"state": built}
