"""What the team algorithms add to play: one reward for the team, and the central critic's inputs.

Shapes: M matches, S seats, K seats of the largest team, n seats in a call. A place is `row * S + seat` in a step.
"""

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Arrays, Status, Step
from sparring.core.spec import GameSpec
from sparring.core.teams import ACTIONS, PLACE, STATE, largest_team, shared_inputs

_EMPTY = -1


class Teamwork:
    def __init__(self, spec: GameSpec, slots: int, gamma: float, *, shows_actions: bool) -> None:
        self.shows_actions = shows_actions
        self._spec, self._gamma, self._size = spec, gamma, largest_team(spec)
        shape = (len(spec.modes), spec.seats)
        self._teams, self._ranks = np.zeros(shape, int), np.zeros(shape, int)  # a seat's team, and its place in it
        self._mates = np.full((*shape, self._size), _EMPTY)  # by their place in the team; only those of its own view
        self._means = np.zeros((*shape, spec.seats), np.float32)
        for index, mode in enumerate(spec.modes.values()):
            for seat, team in enumerate(mode.teams):
                members = [other for other in range(mode.seats) if mode.teams[other] == team]
                self._teams[index, seat], self._ranks[index, seat] = team, members.index(seat)
                self._means[index, seat, members] = 1 / len(members)
                for rank, other in enumerate(members):
                    if other != seat and spec.view_of(mode, other) == spec.view_of(mode, seat):
                        self._mates[index, seat, rank] = other
        self._discounts = np.ones((slots, spec.seats), np.float32)
        self._visible = np.zeros((slots, spec.seats), bool)

    def begin(self, slots: np.ndarray, visible: np.ndarray) -> None:
        """`visible` [M, S] leaves out the seats of bots and guests, for which the game's own views hold nothing."""
        self._discounts[slots], self._visible[slots] = 1, visible

    def share(self, step: Step, modes: np.ndarray, earned: np.ndarray) -> np.ndarray:  # [M], [M * S]
        """[M * S] the team's mean. A seat that has left gets it discounted, as if it still took a step each time."""
        means = (self._means[modes] @ earned.reshape(len(modes), -1, 1))[..., 0]
        shared = means * self._discounts[step.matches]
        left = False if step.left is None else step.left
        self._discounts[step.matches] = np.where(left, self._discounts[step.matches] * self._gamma, 1)
        return shared.ravel()

    def inputs(self, step: Step, modes: np.ndarray, view: str, places: np.ndarray) -> Arrays:
        """The team-mates' actions are not known yet, and are left 0."""
        rows, seats = np.divmod(places, self._spec.seats)
        ranks = self._ranks[modes[rows], seats]
        inputs = {PLACE: np.eye(self._size, dtype=np.float32)[ranks]}
        names = shared_inputs(self._spec.views[view])
        if self._spec.state:
            if step.state is None:
                raise GameError("the game's spec has a state, but its step has none")
            inputs[STATE] = step.state[rows, self._teams[modes[rows], seats]].astype(np.float32, copy=False)
        elif names and self._size > 1:
            others = np.arange(self._size - 1) + (np.arange(self._size - 1) >= ranks[:, None])
            mates = np.take_along_axis(self._mates[modes[rows], seats], others, axis=1)  # [n, K - 1]
            shown = (step.acting | (step.status == Status.TRUNCATED)[:, None]) & self._visible[step.matches]
            shown = shown if step.left is None else shown & ~step.left
            known = (mates != _EMPTY) & shown[rows[:, None], mates]
            seen = [step.observations[view][name][rows[:, None], mates].reshape(*mates.shape, -1) for name in names]
            inputs[STATE] = np.where(known[..., None], np.concatenate(seen, 2), np.float32(0)).reshape(len(rows), -1)
        if self.shows_actions:
            inputs[ACTIONS] = np.zeros((len(rows), self._size * len(self._spec.views[view].actions)), np.float32)
        return inputs

    def actions(self, step: Step, modes: np.ndarray, chosen: Arrays, places: np.ndarray) -> Arrays:
        """`chosen` holds each head [M, S] of these seats' view."""
        rows, seats = np.divmod(places, self._spec.seats)
        mates = self._mates[modes[rows], seats]  # [n, K]
        known = (mates != _EMPTY) & (step.acting & self._visible[step.matches])[rows[:, None], mates]
        choices = np.stack([head[rows[:, None], mates] for head in chosen.values()], axis=2)
        return {ACTIONS: ((choices + 1) * known[..., None]).reshape(len(rows), -1)}
