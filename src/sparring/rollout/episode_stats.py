"""Counts what an actor reports beside trajectories and results: steps, matches, returns and the game's stats."""

import logging
import time

import numpy as np

from sparring.core.game import Arrays, Status, Step
from sparring.core.report import Counters
from sparring.core.spec import GameSpec

log = logging.getLogger(__name__)

PICTURES_EVERY_S = 5


class EpisodeStats:
    def __init__(self, spec: GameSpec) -> None:
        self.mode_steps = np.zeros(len(spec.modes), int)  # of learning seats, ever
        self.reward_sums = np.zeros(len(spec.rewards))  # of learning seats, weighted
        self._spec = spec
        self._reported_steps = self.mode_steps.copy()
        self._roles = list(dict.fromkeys(group for mode in spec.modes.values() for group in mode.groups))
        self._seat_roles = np.zeros((len(spec.modes), spec.seats), int)
        for roles, mode in zip(self._seat_roles, spec.modes.values(), strict=True):
            roles[: mode.seats] = [self._roles.index(group) for group in mode.groups]
        self._role_sums = np.zeros((3, len(self._roles)))  # seats, returns, steps
        self._counters = Counters()
        self._pictures: Arrays = {}
        self._pictures_due = 0.0

    def count_decisions(self, decisions: int, modes: np.ndarray) -> None:
        """`modes` has an entry for each decision of a learning seat."""
        self._counters.decisions += decisions
        self.mode_steps += np.bincount(modes, minlength=len(self.mode_steps))

    def count_endings(self, step: Step, ended: np.ndarray) -> None:
        whole, counters = ended[step.status[ended] != Status.ABORTED], self._counters
        counters.matches += len(whole)
        counters.aborted += len(ended) - len(whole)
        for name, values in step.stats.items():
            known = whole[np.isfinite(values[whole])]
            weights = step.stat_weights[name][known].astype(int) if name in step.stat_weights else np.ones_like(known)
            self._count_stat(name, float(values[known] @ weights), int(weights.sum()))
        for row in ended.tolist() if log.isEnabledFor(logging.DEBUG) else ():
            stats = "".join(f", {name} {own[row]:g}" for name, own in step.stats.items() if np.isfinite(own[row]))
            ending = Status(step.status[row]).name.lower()
            log.debug("match %d %s with ranks %s%s", step.matches[row], ending, step.ranks[row].tolist(), stats)
        if step.pictures and time.monotonic() >= self._pictures_due:
            self._pictures = {name: picture.copy() for name, picture in step.pictures.items()}
            self._pictures_due = time.monotonic() + PICTURES_EVERY_S

    def count_samples(self, samples: Arrays) -> None:
        for name, values in samples.items():
            known = values[np.isfinite(values)]
            self._count_stat(name, float(known.sum()), len(known))

    def count_returns(self, modes: np.ndarray, seats: np.ndarray, returns: np.ndarray, steps: np.ndarray) -> None:
        """Each has an entry for each learning seat whose match has ended."""
        roles = self._seat_roles[modes, seats]
        self._role_sums += [np.bincount(roles, weights, len(self._roles)) for weights in (None, returns, steps)]

    def ask_for_checkpoint(self) -> None:
        self._counters.checkpoint_requests += 1

    def take_pictures(self) -> Arrays:
        pictures, self._pictures = self._pictures, {}
        return pictures

    def take_counters(self) -> Counters:
        counters, self._counters = self._counters, Counters()
        counters.mode_steps = dict(
            zip(self._spec.modes, (self.mode_steps - self._reported_steps).tolist(), strict=True)
        )
        counters.reward_sums = dict(zip(self._spec.rewards, self.reward_sums.tolist(), strict=True))
        for role, (seats, returns, steps) in zip(self._roles, self._role_sums.T.tolist(), strict=True):
            if seats:
                counters.role_seats[role], counters.role_returns[role], counters.role_steps[role] = (
                    int(seats),
                    returns,
                    int(steps),
                )
        self._reported_steps[:], self.reward_sums[:], self._role_sums[:] = self.mode_steps, 0, 0
        return counters

    def _count_stat(self, name: str, total: float, count: int) -> None:
        counters = self._counters
        counters.stat_sums[name] = counters.stat_sums.get(name, 0) + total
        counters.stat_counts[name] = counters.stat_counts.get(name, 0) + count
