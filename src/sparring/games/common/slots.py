"""A base class for games that keep a row of arrays for each slot, and team ranks from scores."""

from collections.abc import Iterator, Mapping, Sequence
from operator import length_hint
from typing import Any

import numpy as np

from sparring.core.errors import raise_for
from sparring.core.game import Arrays, Status, Step
from sparring.core.spec import GameSpec, dtype_of
from sparring.games.common.phases import PhasedGame


@np.errstate(invalid="ignore")  # a reward that is not finite is reported by whoever reads the step
def rank_teams(scores: np.ndarray, teams: Sequence[int]) -> np.ndarray:
    """Ranks `[..., teams]` from seats' scores `[..., seats]`. Teams may differ in size, so each gets its mean."""
    members = np.equal.outer(teams, np.arange(max(teams) + 1))  # [seats, teams]
    means = scores[..., : len(teams)] @ members / members.sum(0)
    ahead = means[..., None, :] - means[..., :, None]  # [..., team, rival]
    return (ahead > 1e-9).sum(-1).astype(np.int32)  # rounding errors must not break a draw


class SlotGame(PhasedGame):
    """A subclass's `start` and `send` write each slot's row and mark it as due. `poll` copies those rows out."""

    def __init__(self, spec: GameSpec, slots: int) -> None:
        super().__init__(slots)
        self.spec = spec
        lead = (slots, spec.seats)
        self.observations = {
            key: {name: np.zeros(lead + space.shape, dtype_of(space)) for name, space in view.observations.items()}
            for key, view in spec.views.items()
        }
        self.masks = {
            key: {name: np.ones((*lead, size), bool) for name, size in view.masks.items()}
            for key, view in spec.views.items()
        }
        self.acting = np.zeros(lead, bool)
        self.left = np.zeros(lead, bool)
        self.rewards = np.zeros((*lead, len(spec.rewards)), np.float32)
        self.status = np.zeros(slots, np.int8)
        self.ranks = np.zeros((slots, spec.teams), np.int32)
        self.stats: Arrays = {}
        self._loops = 0
        self._remaining: Iterator[Any] = iter(())

    def each(self, matches: np.ndarray) -> Iterator[Any]:
        """Iterates over `matches` in a way that `progress` can observe, without slowing the loop."""
        self._loops, self._remaining = self._loops + 1, iter(matches.tolist())
        return self._remaining

    def progress(self) -> tuple[int, int]:
        """A value that changes with each match that is started or stepped. The heartbeat thread reads it."""
        return self._loops, length_hint(self._remaining)

    def fail(self, errors: Mapping[int, BaseException]) -> None:
        """If any slots raised, this aborts their matches and raises an error for them."""
        if errors:
            self.abort(np.array(list(errors)))
            raise_for(errors)

    def clear(self, matches: np.ndarray) -> None:
        """Resets these rows for a new step and marks them as due, so that a subclass writes only what changes."""
        self.acting[matches] = False
        self.rewards[matches] = 0
        self.status[matches] = Status.RUNNING
        self.phases.send(matches)

    def poll(self, timeout: float) -> Step:
        matches = self.phases.take_due()

        def rows(arrays: Arrays) -> Arrays:
            return {name: array.take(matches, 0) for name, array in arrays.items()}

        return Step(
            matches=matches,
            observations={view: rows(arrays) for view, arrays in self.observations.items()},
            masks={view: rows(arrays) for view, arrays in self.masks.items()},
            acting=self.acting.take(matches, 0),
            rewards=self.rewards.take(matches, 0),
            status=self.status[matches],
            ranks=self.ranks.take(matches, 0),
            stats=rows(self.stats),
            left=self.left.take(matches, 0),
        )
