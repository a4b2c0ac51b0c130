"""Steps a game, with a batch for each controller. Training and `match` both play through it.

Shapes: M matches, S seats. A seat's lane is `slot * S + seat`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from sparring.acting.controllers import Controller, Entrant
from sparring.acting.lanes import Lanes
from sparring.acting.teamwork import Teamwork
from sparring.core.chunk import find_illegal
from sparring.core.errors import GameError
from sparring.core.game import (
    NO_BOT,
    OWN_VIEW,
    Arrays,
    Game,
    ReadsWeights,
    Setups,
    SkipsRewards,
    Status,
    Step,
    TakesGuests,
    guest_view,
)
from sparring.core.report import Tally
from sparring.core.scores import team_scores
from sparring.core.spec import Continuous, View, dtype_of

NOBODY = -1
POLL_TIMEOUT_S = 0.05


@dataclass(frozen=True)
class Seatings:
    """`first` plays team `side` and `second` all others, unless `first_seats` [M, S] deals the seats out."""

    mode: np.ndarray  # [M]
    first: np.ndarray  # [M] entrants, as numbered by `admit`
    second: np.ndarray
    side: np.ndarray
    rated: np.ndarray
    first_seats: np.ndarray | None = None


@dataclass(frozen=True)
class Endings:
    slots: np.ndarray  # [M]
    aborted: np.ndarray
    scores: np.ndarray  # of team `side`


class MatchRunner:
    def __init__(self, game: Game, slots: int, rng: np.random.Generator, teamwork: Teamwork | None = None) -> None:
        spec = self.spec = game.spec
        self.lane_count = slots * spec.seats
        self._reward_weights = np.array(list(spec.rewards.values()), np.float32)
        self.team_counts = np.array([mode.team_count for mode in spec.modes.values()])
        self.seat_teams = np.full((len(spec.modes), spec.seats), NOBODY)
        for teams, mode in zip(self.seat_teams, spec.modes.values(), strict=True):
            teams[: mode.seats] = mode.teams
        self.running = np.zeros(slots, bool)
        self.mode, self.side = np.zeros(slots, int), np.zeros(slots, int)  # of the match last started in each slot
        self.mode_steps = np.zeros(len(spec.modes), int)  # of learning seats, ever
        self._game = game
        self._rng = rng
        self._teamwork = teamwork
        self._pictures: Arrays = {}
        self._views = dict(spec.views)  # and those of guests
        self._controllers: dict[int, tuple[Controller, str]] = {}  # each with its view
        self._admitted: set[int] = set()
        self._entrant_controllers = np.full((0, len(spec.modes), spec.seats), NOBODY)
        self._entrant_bots, self._entrant_views = np.full(0, NO_BOT), np.full(0, OWN_VIEW)
        self._lane_controller = np.full(self.lane_count, NOBODY)
        self._lane_learns = np.zeros(self.lane_count, bool)
        self._left = np.zeros(self.lane_count, bool)
        self._earned = np.zeros(self.lane_count, np.float32)
        self._reported_steps = self.mode_steps.copy()
        self._reward_sums = np.zeros(len(spec.rewards))
        self._tally = Tally()

    def weigh_rewards(self, weights: Mapping[str, float]) -> None:
        self._reward_weights[:] = [weights[name] for name in self.spec.rewards]
        if isinstance(self._game, SkipsRewards):
            self._game.need_rewards(self._reward_weights != 0)
        if isinstance(self._game, ReadsWeights):
            self._game.read_weights(self._reward_weights.copy())

    def add_view(self, table: Mapping[str, Any]) -> tuple[int, View] | None:
        """As `TakesGuests.add_view`, or None if the game takes no guests."""
        if not isinstance(self._game, TakesGuests):
            return None
        number, view = self._game.add_view(table)
        if number != OWN_VIEW:
            self._views[guest_view(number)] = view
        return number, view

    def admit(self, entrant: Entrant) -> int:
        number = next(free for free in count() if free not in self._admitted)
        self._admitted.add(number)
        if number == len(self._entrant_bots):
            self._entrant_bots = np.append(self._entrant_bots, NO_BOT)
            self._entrant_views = np.append(self._entrant_views, OWN_VIEW)
            self._entrant_controllers = np.pad(self._entrant_controllers, ((0, 1), (0, 0), (0, 0)))
        self._entrant_bots[number], self._entrant_controllers[number] = entrant.bot, NOBODY
        self._entrant_views[number] = entrant.view
        modes, numbers = list(self.spec.modes.values()), {}
        for (mode, seat), key in entrant.seat_keys(self.spec).items():
            if key not in numbers:
                numbers[key] = next(free for free in count() if free not in self._controllers)
                view = self.spec.view_of(modes[mode], seat) if entrant.view == OWN_VIEW else guest_view(entrant.view)
                self._controllers[numbers[key]] = (entrant.controllers[key], view)
            self._entrant_controllers[number, mode, seat] = numbers[key]
        return number

    def dismiss(self, entrant: int) -> None:
        """It must be in no running match."""
        self._admitted.remove(entrant)
        for number in set(self._entrant_controllers[entrant].flat) - {NOBODY}:
            del self._controllers[number]

    def start(self, slots: np.ndarray, seatings: Seatings) -> None:
        teams = self.seat_teams[seatings.mode]
        first_seats = teams == seatings.side[:, None] if seatings.first_seats is None else seatings.first_seats
        entrants = np.where(first_seats, seatings.first[:, None], seatings.second[:, None])
        lanes = self._lanes_of(slots).ravel()
        numbers = self._entrant_controllers[entrants, seatings.mode[:, None], np.arange(self.spec.seats)].ravel()
        self._lane_controller[lanes], self._lane_learns[lanes], self._earned[lanes] = numbers, False, 0
        for controller, _, own in self._by_controller(lanes):
            controller.begin(lanes[own])
            self._lane_learns[lanes[own]] = controller.lanes is not None
        self.running[slots], self.mode[slots], self.side[slots] = True, seatings.mode, seatings.side
        bots = np.where(teams == NOBODY, NO_BOT, self._entrant_bots[entrants])
        views = np.where(teams == NOBODY, OWN_VIEW, self._entrant_views[entrants])
        if self._teamwork:
            self._teamwork.begin(slots, (bots == NO_BOT) & (views == OWN_VIEW))
        seeds, has_guests = self._rng.integers(2**31, size=len(slots)), (views != OWN_VIEW).any()
        self._game.start(slots, Setups(seatings.mode, seeds, bots, seatings.rated, views if has_guests else None))

    def step(self) -> Endings:
        """Take the matches that are ready: end those that are over, and act in the others."""
        step = self._game.poll(POLL_TIMEOUT_S)
        if not len(step.matches):
            return Endings(step.matches, np.zeros(0, bool), np.zeros(0))
        lanes = self._lanes_of(step.matches).ravel()  # [M * S]
        aborted = step.status == Status.ABORTED
        terms = np.where(aborted[:, None, None], 0, step.rewards) if aborted.any() else step.rewards
        terms = terms.reshape(len(lanes), -1)
        earned = terms @ self._reward_weights
        self._earned[lanes] += self._teamwork.share(step, self.mode[step.matches], earned) if self._teamwork else earned
        self._pictures |= {name: picture.copy() for name, picture in step.pictures.items()}
        self._reward_sums += (self._lane_learns[lanes] @ terms) * self._reward_weights
        self._left[lanes] = False if step.left is None else step.left.ravel()
        running = step.status == Status.RUNNING
        ended = np.flatnonzero(~running)
        slots = step.matches[ended]
        scores = np.zeros(0)
        if len(ended):
            self._end(step, lanes, ended)
            scores = team_scores(step.ranks[ended], self.team_counts[self.mode[slots]], self.side[slots])
        if running.any():
            self._act(step, lanes, running)
        return Endings(slots, aborted[ended], scores)

    def flush_waiting(self, lanes: Lanes, version: int) -> None:
        # A seat that has left still earns what its team does.
        lanes.flush_waiting(version, self._earned, np.zeros_like(self._left) if self._teamwork else self._left)

    def take_pictures(self) -> Arrays:
        pictures, self._pictures = self._pictures, {}
        return pictures

    def take_tally(self) -> Tally:
        tally, self._tally = self._tally, Tally()
        tally.mode_steps = dict(zip(self.spec.modes, (self.mode_steps - self._reported_steps).tolist(), strict=True))
        tally.reward_sums = dict(zip(self.spec.rewards, self._reward_sums.tolist(), strict=True))
        self._reported_steps[:], self._reward_sums[:] = self.mode_steps, 0
        return tally

    def _act(self, step: Step, lanes: np.ndarray, running: np.ndarray) -> None:
        shape = step.acting.shape
        actions = {
            name: {key: np.zeros((*shape, *head.shape), dtype_of(head)) for key, head in view.actions.items()}
            for name, view in self._views.items()
        }
        acting = np.flatnonzero(step.acting & running[:, None])
        acting_lanes = lanes[acting]
        groups = list(self._by_controller(acting_lanes))
        for controller, name, own in groups:
            view, places, own_lanes = self._views[name], acting[own], acting_lanes[own]
            observations = self._observations(step, name, places, learns=controller.lanes is not None)
            masks = {key: _rows(step.masks[name][key], places, np.dtype(bool)) for key in view.masks}
            chosen = controller.decide(own_lanes, self._earned[own_lanes], observations, masks)
            empty = find_illegal(view, masks, chosen) if masks else None
            if empty:
                raise self._unplayable(observations, *empty, own_lanes)
            for key, head in view.actions.items():
                value = np.clip(chosen[key], -1, 1) if isinstance(head, Continuous) else chosen[key]
                actions[name][key].reshape(-1, *head.shape)[places] = value
        for controller, name, own in groups if self._teamwork and self._teamwork.shows_actions else ():
            if self._teamwork and controller.lanes:
                shown = self._teamwork.actions(step, self.mode[step.matches], actions[name], acting[own])
                controller.lanes.amend(acting_lanes[own], shown)
        self._earned[acting_lanes] = 0
        self._tally.decisions += len(acting)
        learning_slots = acting_lanes[self._lane_learns[acting_lanes]] // self.spec.seats
        self.mode_steps += np.bincount(self.mode[learning_slots], minlength=len(self.mode_steps))
        if not running.all():
            actions = {name: {key: array[running] for key, array in heads.items()} for name, heads in actions.items()}
        self._game.send(step.matches[running], actions)

    def _end(self, step: Step, lanes: np.ndarray, ended: np.ndarray) -> None:
        self.running[step.matches[ended]] = False
        status = np.repeat(step.status, self.spec.seats)
        status[self._left[lanes] & (status == Status.TRUNCATED)] = Status.TERMINATED
        for ending in (Status.TERMINATED, Status.TRUNCATED, Status.ABORTED):
            places = np.flatnonzero((status == ending) & self._lane_learns[lanes])
            for controller, view, own in self._by_controller(lanes[places]):
                own_lanes = lanes[places[own]]
                assert controller.lanes is not None
                if ending == Status.ABORTED:
                    controller.lanes.abort(own_lanes)
                else:
                    cut = ending == Status.TRUNCATED
                    last = self._observations(step, view, places[own], learns=True) if cut else None
                    controller.lanes.finish(own_lanes, self._earned[own_lanes], last)
        whole = ended[step.status[ended] != Status.ABORTED]
        tally = self._tally
        tally.matches += len(whole)
        tally.aborted += len(ended) - len(whole)
        for name, figures in step.stats.items():
            known = whole[np.isfinite(figures[whole])]
            weights = step.stat_weights[name][known].astype(int) if name in step.stat_weights else np.ones_like(known)
            tally.stat_sums[name] = tally.stat_sums.get(name, 0) + float(figures[known] @ weights)
            tally.stat_counts[name] = tally.stat_counts.get(name, 0) + int(weights.sum())

    def _by_controller(self, lanes: np.ndarray) -> Iterator[tuple[Controller, str, np.ndarray]]:
        """Each controller of these lanes, its view, and where in `lanes` its own are."""
        if len(lanes):
            numbers = self._lane_controller[lanes]
            for number in np.flatnonzero(np.bincount(numbers + 1)[1:]).tolist():
                yield *self._controllers[number], np.flatnonzero(numbers == number)

    def _lanes_of(self, slots: np.ndarray) -> np.ndarray:
        return slots[:, None] * self.spec.seats + np.arange(self.spec.seats)

    def _observations(self, step: Step, view: str, places: np.ndarray, *, learns: bool) -> Arrays:
        spaces = self._views[view].observations
        own = {name: _rows(step.observations[view][name], places, dtype_of(space)) for name, space in spaces.items()}
        if learns and self._teamwork:
            own |= self._teamwork.inputs(step, self.mode[step.matches], view, places)
        return own

    def _unplayable(self, observations: Arrays, head: str, row: int, lanes: np.ndarray) -> GameError:
        slot, seat = divmod(int(lanes[row]), self.spec.seats)
        broken = [name for name, array in observations.items() if not np.isfinite(array[row]).all()]
        fault = f"its observation {broken[0]!r} is not finite" if broken else f"its mask for {head!r} allows nothing"
        return GameError(f"seat {seat} of match {slot} must act, but {fault}; `sparring check` tests a game")


def _rows(array: np.ndarray, places: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A copy of some seats of an [M, S, ...] array."""
    return array.reshape(-1, *array.shape[2:]).take(places, axis=0).astype(dtype, copy=False)
