"""Reads the rewards of a turn-based environment, which reports them in two places."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any


class TurnRewards:
    """`env.rewards` tells when a reward was earned, and `env.last()` how much was earned since the agent's last turn.

    Where they differ `last()` is right, as in PettingZoo's own loop. Two mistakes are common and leave `env.rewards`
    right: never adding to `_cumulative_rewards`, and never clearing it.
    """

    def __init__(self) -> None:
        self.lists_rewards = False  # `env.rewards` has held a reward
        self._accumulates = False
        self._never_clears = True  # so far, `last()` has always been the match's total
        self._has_differed = False
        self.reset()

    def reset(self) -> None:
        self._totals: dict[Any, float] = defaultdict(float)
        self._since_turn: dict[Any, float] = defaultdict(float)
        self._pending: dict[Any, float] = defaultdict(float)

    def after_move(self, env: Any) -> None:
        for agent, reward in env.rewards.items():
            if reward:
                self.lists_rewards = True
                for sums in (self._totals, self._since_turn, self._pending):
                    sums[agent] += float(reward)
        self._accumulates = self._accumulates or any(accumulated(env).values())

    def at_turn(self, agent: Any, reward: float) -> None:
        """Corrects the agent's reward if `reward`, which is from `last()`, differs from what `env.rewards` listed."""
        reward, listed = float(reward), self._since_turn.pop(agent, 0.0)
        self._accumulates = self._accumulates or reward != 0
        self._never_clears = self._never_clears and _close(reward, self._totals[agent])
        if self._accumulates and not self._never_clears and not _close(reward, listed):
            self._has_differed = True
            self._pending[agent] += reward - listed

    def at_end(self, rewards: Mapping[Any, float]) -> None:
        """For agents that get no last turn. `_cumulative_rewards` may be stale then, so it is used only if needed."""
        if self._has_differed or not self.lists_rewards:
            for agent, reward in rewards.items():
                self.at_turn(agent, reward)

    def take(self) -> Mapping[Any, float]:
        """Returns each agent's reward since the previous call."""
        pending, self._pending = self._pending, defaultdict(float)
        return pending


def accumulated(env: Any) -> Mapping[Any, float]:
    return getattr(env, "_cumulative_rewards", {})


def _close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-5, abs_tol=1e-6)  # the environment may add in float32
