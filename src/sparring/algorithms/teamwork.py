"""What actors add to a trajectory for the team algorithms: the team's reward, and the central critic's inputs.

Those inputs travel as more observations, which no policy reads. Shapes: M matches, S seats, K seats of the largest
team, n seats in a call. A place is `row * S + seat`: an index into a step's arrays with their first two axes joined.
"""

import math
from collections import Counter

import numpy as np

from sparring.algorithms.registry import Algorithm
from sparring.core.errors import GameError
from sparring.core.game import Arrays, Status, Step
from sparring.core.spec import GameSpec, Image, Input, Vector, View
from sparring.core.trajectories import bounded

PLACE = "team.place"  # [K] one-hot: which of its team the seat is
STATE = "team.state"  # the game's own state, or else [K - 1, ...] the latest observations of the team-mates
ACTIONS = "team.actions"  # [K, heads] each team-mate's choice plus 1; 0 for the seat itself and those not acting


def largest_team(spec: GameSpec) -> int:
    return max(max(Counter(mode.teams).values()) for mode in spec.modes.values())


def shared_inputs(view: View) -> list[str]:
    """The observations that a critic gets from team-mates. Images would multiply the size of every trajectory."""
    return [name for name, space in view.observations.items() if not isinstance(space, Image)]


def _shared_size(view: View) -> int:
    return sum(math.prod(view.observations[name].shape) for name in shared_inputs(view))


def trajectory_view(spec: GameSpec, view: View, algorithm: Algorithm) -> View:
    """What each step of a trajectory holds, for a seat whose policy has `view`."""
    if algorithm.planner_inputs:
        view = View(view.observations | algorithm.planner_inputs, view.actions)
    if not algorithm.team_critic:
        return view
    team = largest_team(spec)
    inputs: dict[str, Input] = {PLACE: Vector(team, normalise=False)}
    shared = (team - 1) * _shared_size(view)
    if spec.state or shared:
        inputs[STATE] = spec.state or Vector(shared)
    if algorithm.team_actions:
        inputs[ACTIONS] = Vector(team * len(view.actions), normalise=False)
    return View(view.observations | inputs, view.actions)


_EMPTY = -1


class Teamwork:
    def __init__(self, spec: GameSpec, slots: int, gamma: float, *, adds_actions: bool) -> None:
        self.adds_actions = adds_actions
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
        self._discounts = np.ones((slots, spec.seats), np.float32)  # of the reward in a seat's latest step
        self._gone = np.zeros((slots, spec.seats), bool)  # as of that step
        self._visible = np.zeros((slots, spec.seats), bool)
        sizes = {} if spec.state or self._size == 1 else {name: _shared_size(v) for name, v in spec.views.items()}
        self._latest = {name: np.zeros((slots, spec.seats, size), np.float32) for name, size in sizes.items() if size}

    def begin(self, slots: np.ndarray, visible: np.ndarray) -> None:
        """`visible` [M, S] leaves out the seats of bots and of extra views, for which the game's own hold nothing."""
        self._gone[slots], self._visible[slots] = False, visible
        for latest in self._latest.values():
            latest[slots] = 0

    def observe(self, step: Step) -> None:
        """Keeps each seat's latest observation, since a seat that waits for its turn gets none."""
        for view, latest in self._latest.items():
            observed = step.acting | (step.status == Status.TRUNCATED)[:, None]
            rows, seats = np.nonzero(observed & self._visible[step.matches])
            if len(rows):
                seen = [step.observations[view][name][rows, seats] for name in shared_inputs(self._spec.views[view])]
                latest[step.matches[rows], seats] = np.concatenate([own.reshape(len(rows), -1) for own in seen], 1)

    def team_rewards(self, step: Step, modes: np.ndarray, earned: np.ndarray) -> np.ndarray:  # [M], [M * S]
        """[M * S] the team's mean. A seat that has left gets it discounted, as if it still took a step each time."""
        means = (self._means[modes] @ earned.reshape(len(modes), -1, 1))[..., 0]
        discounts = np.where(self._gone[step.matches], self._discounts[step.matches] * self._gamma, 1)
        self._discounts[step.matches], self._gone[step.matches] = discounts, step.gone
        return (means * discounts).ravel()

    def wiped_out(self, step: Step, modes: np.ndarray) -> np.ndarray:
        """[M, S] seats whose whole team has left."""
        return (self._means[modes] @ ~step.gone[..., None])[..., 0] == 0

    def bootstraps(self, step: Step, modes: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[n] each, at a truncation: the place whose value a seat bootstraps from, and that value's discount.

        A value is the team's, so for a seat that has left it is that of a team-mate who is still in.
        """
        rows, seats = np.divmod(places, self._spec.seats)
        mates = self._mates[modes[rows], seats]  # [n, K]
        present = (mates != _EMPTY) & (self._visible[step.matches] & ~step.gone)[rows[:, None], mates]
        stand_ins = mates[np.arange(len(rows)), present.argmax(1)]
        seen = np.where(step.gone[rows, seats] & present.any(1), stand_ins, seats)
        return rows * self._spec.seats + seen, self._discounts[step.matches[rows], seats]

    def inputs(self, step: Step, modes: np.ndarray, view: str, places: np.ndarray) -> Arrays:
        """The team-mates' actions are not known yet, and are left 0."""
        rows, seats = np.divmod(places, self._spec.seats)
        ranks = self._ranks[modes[rows], seats]
        inputs = {PLACE: np.eye(self._size, dtype=np.float32)[ranks]}
        if self._spec.state:
            if step.state is None:
                raise GameError("the game's spec has a state, but its step has none")
            inputs[STATE] = step.state[rows, self._teams[modes[rows], seats]].astype(np.float32, copy=False)
        elif view in self._latest:
            others = np.arange(self._size - 1) + (np.arange(self._size - 1) >= ranks[:, None])
            mates = np.take_along_axis(self._mates[modes[rows], seats], others, axis=1)  # [n, K - 1]
            known = (mates != _EMPTY) & ~step.gone[rows[:, None], mates]
            seen = self._latest[view][step.matches[rows, None], mates]  # [n, K - 1, features]
            inputs[STATE] = np.where(known[..., None], seen, np.float32(0)).reshape(len(rows), -1)
        if self.adds_actions:
            inputs[ACTIONS] = np.zeros((len(rows), self._size * len(self._spec.views[view].actions)), np.float32)
        return {name: bounded(array) for name, array in inputs.items()}

    def actions(self, step: Step, modes: np.ndarray, chosen: Arrays, places: np.ndarray) -> Arrays:
        """`chosen` holds each head [M, S] of these seats' view."""
        rows, seats = np.divmod(places, self._spec.seats)
        mates = self._mates[modes[rows], seats]  # [n, K]
        known = (mates != _EMPTY) & (step.acting & self._visible[step.matches])[rows[:, None], mates]
        choices = np.stack([head[rows[:, None], mates] for head in chosen.values()], axis=2)
        return {ACTIONS: ((choices + 1) * known[..., None]).reshape(len(rows), -1)}
