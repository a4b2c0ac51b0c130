"""Student's t distribution, for means of a few samples."""

import math
from collections.abc import Sequence

import numpy as np

_ANGLES = np.linspace(0, math.pi / 2, 20_001)


def t_quantile(confidence: float, freedom: float) -> float:
    """The t within which, on either side, that share of the distribution lies."""
    # With t = sqrt(freedom) * tan(angle), the density is proportional to cos(angle) ** (freedom - 1).
    freedom = min(max(freedom, 1), 10_000)
    mass = np.cumsum(np.cos((_ANGLES[1:] + _ANGLES[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(confidence, mass / mass[-1], _ANGLES[1:]))


def mean_interval(samples: Sequence[float] | np.ndarray) -> tuple[float, float, float]:
    """The mean, and the ends of its 95% interval. One sample gives an interval of no width."""
    mean, count = float(np.mean(samples)), len(samples)
    margin = t_quantile(0.95, count - 1) * float(np.std(samples, ddof=1)) / math.sqrt(count) if count > 1 else 0
    return mean, mean - margin, mean + margin
