"""Lowers the entropy bonus while a policy stays too near to uniform.

A bonus that keeps a board game's self-play varied drowns the signal in a long match, where one action matters little.
"""

import math

import numpy as np
from pydantic import BaseModel

from sparring.core.spec import View
from sparring.core.trajectories import TrajectoryBatch, heads_in_use

_LEAST_WEIGHT = 0.001
_INTEGRAL_GAIN = 0.5  # on the weight's logarithm, at each update
_PROPORTIONAL_GAIN = 5  # entropy follows the weight slowly, and without this the two would swing


class EntropyLimiter(BaseModel):
    """A PI controller for one learner. Checkpoints store it."""

    steady_weight: float
    room: float = 0  # the limit less the entropy, both as shares of the largest

    def weight(self, scheduled: float) -> float:
        return min(scheduled, max(_LEAST_WEIGHT, self.steady_weight * math.exp(_PROPORTIONAL_GAIN * self.room)))

    def observe(self, share: float, *, limit: float, scheduled: float) -> None:
        self.room = limit - share
        self.steady_weight = max(
            _LEAST_WEIGHT, min(scheduled, self.steady_weight * math.exp(_INTEGRAL_GAIN * self.room))
        )


def largest_entropy(view: View, trajectories: TrajectoryBatch) -> float:
    """The mean entropy of uniform play, over the steps that the policy chose. All heads must be categorical."""
    used, total = heads_in_use(view.actions, trajectories.actions), np.zeros(trajectories.steps)
    for name, head in view.actions.items():
        choices = trajectories.masks[name].sum(1).clip(min=1) if name in trajectories.masks else head.size
        total += np.log(choices) * used.get(name, 1)
    chosen = ~trajectories.demonstrated
    return float(total[chosen].sum() / max(chosen.sum(), 1))
