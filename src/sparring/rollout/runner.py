"""The environment loop: it steps a game, and asks each controller for all its seats' actions in one batch.

Training and `match` both play through it.

Shapes: M matches, S seats. A slot holds one match at a time. A place is one seat in a `Step`: `row * S + seat`.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from sparring.algorithms.teamwork import Teamwork
from sparring.core.errors import GAME_EXCEPTIONS, GameError, MatchError, is_fatal
from sparring.core.game import (
    NO_BOT,
    OWN_VIEW,
    Advises,
    AdvisesAsAnyBot,
    Arrays,
    Game,
    Request,
    Setups,
    Status,
    Step,
    VariesOpenings,
)
from sparring.core.scores import duel_scores
from sparring.core.search import CopiesStates
from sparring.core.spec import Continuous, View, dtype_of
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.core.trajectories import bounded, find_illegal, take
from sparring.rollout.buffer import RolloutBuffer
from sparring.rollout.controllers import NOBODY, Controller, random_actions
from sparring.rollout.episode_stats import EpisodeStats
from sparring.rollout.error_log import ErrorLog
from sparring.rollout.guidance import Guidance
from sparring.rollout.lanes import LaneControllers
from sparring.rollout.match_hashes import MatchHashes
from sparring.rollout.matches import NO_ENDINGS, Endings, Lineups, MatchObserver
from sparring.rollout.policy_map import PolicyMap
from sparring.rollout.rewards import Rewards

POLL_TIMEOUT_S = 0.05


class MatchRunner:
    def __init__(
        self,
        game: Game,
        slots: int,
        rng: np.random.Generator,
        teamwork: Teamwork | None = None,
        guidance: Guidance | None = None,
    ) -> None:
        spec = self.spec = game.spec
        self.lane_count, self._seats = slots * spec.seats, spec.seats
        self.team_counts = np.array([mode.team_count for mode in spec.modes.values()])
        self.seat_teams = np.full((len(spec.modes), spec.seats), NOBODY)
        for teams, mode in zip(self.seat_teams, spec.modes.values(), strict=True):
            teams[: mode.seats] = mode.teams
        self.running = np.zeros(slots, bool)
        self.mode, self.side = np.zeros(slots, int), np.zeros(slots, int)  # of the match last started in each slot
        self.episode_stats = EpisodeStats(spec)
        self.game = game
        self.observer: MatchObserver | None = None  # it captures matches
        self.teacher: MatchObserver | None = None
        self.policy_map = PolicyMap(game)
        self.lanes = LaneControllers(self.policy_map, slots, spec.seats)
        self.rewards = Rewards(game, self.lanes, teamwork)
        self._rng = rng
        self._lost: set[int] = set()  # slots that the game raised in, which the next step ends
        self._teamwork = teamwork
        self.guidance = guidance if isinstance(game, Advises) and spec.bots else None
        self._human_intervened = np.zeros(slots, bool)
        self._rival, self._polls, self._opening = (np.zeros(slots, int) for _ in range(3))
        self.errors = ErrorLog(self.running, self._polls)
        self._decisions = np.zeros(self.lane_count, int)
        self._match_hashes = MatchHashes(slots, spec.seats)

    @property
    def in_play(self) -> int:
        """Running matches that have had a step. Where the real game connects to sparring, most slots may be waiting."""
        return int(np.count_nonzero(self._polls[self.running]))

    @property
    def _observers(self) -> Iterator[MatchObserver]:
        return filter(None, (self.observer, self.teacher))

    def start(self, slots: np.ndarray, lineups: Lineups) -> None:
        teams = self.seat_teams[lineups.mode]
        first_seats = teams == lineups.side[:, None] if lineups.first_seats is None else lineups.first_seats
        player_numbers = np.where(first_seats, lineups.first[:, None], lineups.second[:, None])
        lanes = self.lanes.of(slots).ravel()
        numbers = self.policy_map.seat_controllers[player_numbers, lineups.mode[:, None], np.arange(self._seats)]
        self.lanes.begin(lanes, numbers.ravel())
        self.rewards.begin(lanes, lineups.rated.repeat(self._seats))
        self.running[slots], self.mode[slots], self.side[slots] = True, lineups.mode, lineups.side
        bots = np.where(teams == NOBODY, NO_BOT, self.policy_map.bots[player_numbers])
        views = np.where(teams == NOBODY, OWN_VIEW, self.policy_map.extra_views[player_numbers])
        if self._teamwork:
            self._teamwork.begin(slots, (bots == NO_BOT) & (views == OWN_VIEW))
        if self.guidance:
            self.guidance.begin(lanes)
        self._human_intervened[slots], self._polls[slots], self._decisions[lanes] = False, 0, 0
        self._rival[slots] = self._draw_rivals(lineups) if lineups.rival is None else lineups.rival
        # Repeats are not looked for with one team: there every match is a fair sample of the return.
        self._match_hashes.begin(
            slots, lineups.rated & (self.team_counts[lineups.mode] > 1), self.policy_map.tags[player_numbers]
        )
        # The runner cannot make a bot open at random, and it would be unfair if only its opponent had to.
        self._opening[slots] = lineups.opening * (bots == NO_BOT).all(axis=1)
        if lineups.opening and isinstance(self.game, VariesOpenings):
            self._opening[slots] = 0
            self.game.vary_openings(slots, lineups.opening)
        seeds, has_extra_views = self._rng.integers(2**31, size=len(slots)), (views != OWN_VIEW).any()
        setups = Setups(lineups.mode, seeds, bots, lineups.rated, views if has_extra_views else None)
        for observer in self._observers:
            observer.starting(slots, setups, player_numbers)
        try:
            with STOPWATCH.timing(Part.GAME):
                self.game.start(slots, setups)
        except GAME_EXCEPTIONS as error:
            self._lose(slots, error)

    def abort(self, slots: np.ndarray) -> None:
        """Drops running matches, with no result. Learning seats lose their open step and keep the earlier ones."""
        if len(slots):
            self.running[slots], lanes = False, self.lanes.of(slots).ravel()
            for buffer, _, indices in self.lanes.by_buffer(lanes):
                buffer.abort(lanes[indices])
            self._lost.difference_update(slots.tolist())
            self.game.abort(slots)

    def step(self) -> Endings:
        """Take the matches that are ready: end those that are over, and act in the others."""
        if self._lost:
            return self._end_lost()
        try:
            with STOPWATCH.timing(Part.GAME):
                step = self.game.poll(POLL_TIMEOUT_S)
        except GAME_EXCEPTIONS as error:
            self._lose(np.flatnonzero(self.running), error)
            return self._end_lost()
        for request in step.requests:
            if request == Request.CHECKPOINT:
                self.episode_stats.ask_for_checkpoint()
            elif self.guidance:
                self.guidance.handle(request)
        self.episode_stats.count_samples(step.samples)
        if not len(step.matches):
            return NO_ENDINGS
        for observer in self._observers:
            observer.polled(step)
        lanes = self.lanes.of(step.matches).ravel()  # [M * S]
        self.episode_stats.reward_sums += self.rewards.add(step, lanes, self.mode[step.matches])
        if self._teamwork:
            self._teamwork.observe(step)
        self._polls[step.matches] += 1
        self._match_hashes.polled(step.matches)
        running = step.status == Status.RUNNING
        endings = NO_ENDINGS if running.all() else self._end(step, lanes, np.flatnonzero(~running))
        if running.any():
            self._act(step, lanes, running)
        return endings

    def inputs(self, step: Step, view: str, places: np.ndarray, *, learns: bool = False) -> tuple[Arrays, Arrays]:
        """The observations and masks of some seats, each given as `row * S + seat`."""
        masks = {key: _rows(step.masks[view][key], places, np.dtype(bool)) for key in self.policy_map.views[view].masks}
        return self._observations(step, view, places, learns=learns), masks

    def states_of(self, slots: np.ndarray) -> list[Any]:
        """For controllers that search."""
        return [cast(CopiesStates, self.game).state_of(slot) for slot in slots.tolist()]

    def acting_in(self, step: Step) -> Iterator[tuple[Controller, str, np.ndarray, np.ndarray]]:
        """Each controller that has seats to act: it, the name of its view, their places and their lanes."""
        places = np.flatnonzero(step.acting & (step.status == Status.RUNNING)[:, None])
        lanes = self.lanes.of(step.matches).ravel()[places]
        for controller, view, indices in self.lanes.by_controller(lanes):
            yield controller, view, places[indices], lanes[indices]

    def advice(self, step: Step, seats: np.ndarray, bot: int = 0) -> dict[str, Arrays]:
        """What a bot would do, as [M, S, ...] by view and head. A match that raises is taken out of `seats` [M, S]."""
        while True:
            seats[np.isin(step.matches, list(self._lost))] = False
            if not len(rows := np.flatnonzero(seats.any(axis=1))):
                return {}
            try:
                if bot:
                    advice = cast(AdvisesAsAnyBot, self.game).advise_as(
                        self.spec.bots[bot], step.matches[rows], seats[rows]
                    )
                else:
                    advice = cast(Advises, self.game).advise(step.matches[rows], seats[rows])
            except GAME_EXCEPTIONS as error:  # the loop asks again about the matches that did not raise
                self._lose(step.matches[rows], error)
                continue
            spread = np.cumsum(seats.any(axis=1)) - 1  # any row will do for a match that was not asked about
            return {name: take(heads, spread) for name, heads in advice.items()}

    def _lose(self, slots: np.ndarray, error: BaseException) -> None:
        """A call for these slots has raised. Unless the game says in which, none of them can be trusted."""
        if is_fatal(error):
            raise error
        named = error.causes if isinstance(error, MatchError) else {}
        for lost, cause in [(np.array([slot]), cause) for slot, cause in named.items()] or [(slots, error)]:
            self._lost.update(lost.tolist())
            with suppress(*GAME_EXCEPTIONS):  # if the game is broken, its next start will raise too
                self.game.abort(lost)
            self.errors.raised(cause, lost)

    def _end_lost(self) -> Endings:
        """Ends the matches in which the game raised, as if it had returned them as aborted."""
        slots, spec, self._lost = np.array(sorted(self._lost), int), self.spec, set()
        step = Step(
            matches=slots,
            observations={},
            masks={},
            acting=np.zeros((len(slots), spec.seats), bool),
            rewards=np.zeros((len(slots), spec.seats, len(spec.rewards)), np.float32),
            status=np.full(len(slots), Status.ABORTED),
            ranks=np.zeros((len(slots), spec.teams), np.int32),
        )
        for observer in self._observers:
            observer.polled(step)
        return replace(self._end(step, self.lanes.of(slots).ravel(), np.arange(len(slots))), raised=True)

    def _act(self, step: Step, lanes: np.ndarray, running: np.ndarray) -> None:
        shape = step.acting.shape
        actions = {
            name: {key: np.zeros((*shape, *head.shape), dtype_of(head)) for key, head in view.actions.items()}
            for name, view in self.policy_map.views.items()
        }
        acting = np.flatnonzero(step.acting & running[:, None])
        acting_lanes = lanes[acting]
        groups = list(self.lanes.by_controller(acting_lanes))
        for controller, name, indices in groups:
            view, places, own_lanes = self.policy_map.views[name], acting[indices], acting_lanes[indices]
            observations, masks = self.inputs(step, name, places, learns=controller.buffer is not None)
            chosen = controller.decide(own_lanes, self.rewards.earned[own_lanes], observations, masks)
            if controller.buffer is None:
                self._randomise_opening(view, own_lanes, masks, chosen)
                self._match_hashes.decided(controller, own_lanes, [*observations.values(), *chosen.values()])
            empty = find_illegal(view, masks, chosen) if masks else None
            if empty:
                raise self._unplayable(observations, *empty, own_lanes)
            for key, head in view.actions.items():
                value = np.clip(chosen[key], -1, 1) if isinstance(head, Continuous) else chosen[key]
                actions[name][key].reshape(-1, *head.shape)[places] = value
        learning = acting[self.lanes.learns[acting_lanes]]
        self._apply_demonstrations(step, lanes, learning, actions)
        if self._teamwork and self._teamwork.adds_actions:
            for controller, name, indices in groups:
                if controller.buffer:
                    choices = self._teamwork.actions(step, self.mode[step.matches], actions[name], acting[indices])
                    controller.buffer.amend(acting_lanes[indices], choices)
        self.rewards.earned[acting_lanes] = 0
        self._decisions[acting_lanes] += 1
        self.episode_stats.count_decisions(len(acting), self.mode[lanes[learning] // self._seats])
        for observer in self._observers:
            observer.chosen(step, actions)
        if self._lost:
            running = running & ~np.isin(step.matches, list(self._lost))
        if not running.all():
            actions = {name: {key: array[running] for key, array in heads.items()} for name, heads in actions.items()}
        try:
            with STOPWATCH.timing(Part.GAME):
                self.game.send(step.matches[running], actions)
        except GAME_EXCEPTIONS as error:
            self._lose(step.matches[running], error)

    def _randomise_opening(self, view: View, lanes: np.ndarray, masks: Arrays, chosen: Arrays) -> None:
        rows = np.flatnonzero(self._decisions[lanes] < self._opening[lanes // self._seats])
        if len(rows):
            for name, choices in random_actions(view, take(masks, rows), len(rows), self._rng).items():
                chosen[name][rows] = choices

    def _draw_rivals(self, lineups: Lineups) -> np.ndarray:
        teams = self.team_counts[lineups.mode]
        return (lineups.side + 1 + self._rng.integers(np.maximum(teams - 1, 1))) % teams

    def _apply_demonstrations(
        self, step: Step, lanes: np.ndarray, learning: np.ndarray, actions: dict[str, Arrays]
    ) -> None:
        """Puts a person's or the guiding bot's actions in place of those of the `learning` places."""

        def demonstrate(seats: np.ndarray, chosen: dict[str, Arrays]) -> None:  # [M, S]
            places = learning[seats.ravel()[learning]]
            for buffer, name, indices in self.lanes.by_buffer(lanes[places]):
                heads = self.policy_map.views[name].actions
                taken = {key: _rows(chosen[name][key], places[indices], dtype_of(head)) for key, head in heads.items()}
                buffer.demonstrate(lanes[places[indices]], taken)
                for key, head in heads.items():
                    actions[name][key].reshape(-1, *head.shape)[places[indices]] = taken[key]

        if self.guidance and (guided := self.guidance.guided(lanes[learning])).any():
            seats = np.zeros_like(step.acting)
            seats.flat[learning[guided]] = True
            demonstrate(seats, self.advice(step, seats))
        if step.taken is not None:
            self._human_intervened[step.matches] |= step.taken.seats.any(axis=1)
            demonstrate(step.taken.seats, step.taken.actions)

    def _end(self, step: Step, lanes: np.ndarray, ended: np.ndarray) -> Endings:
        slots, aborted = step.matches[ended], step.status[ended] == Status.ABORTED
        self.running[slots] = False
        status = np.repeat(step.status, self._seats)
        # A seat that has left has no future of its own, but shares its team's while any of the team is still in.
        out = self._teamwork.wiped_out(step, self.mode[step.matches]) if self._teamwork else step.gone
        status[out.ravel() & (status == Status.TRUNCATED)] = Status.TERMINATED
        for ending in (Status.TERMINATED, Status.TRUNCATED, Status.ABORTED):
            places = np.flatnonzero((status == ending) & self.lanes.learns[lanes])
            for buffer, view, indices in self.lanes.by_buffer(lanes[places]):
                own_lanes = lanes[places[indices]]
                if ending == Status.ABORTED:
                    buffer.abort(own_lanes)
                elif ending == Status.TERMINATED:
                    buffer.terminate(own_lanes, self.rewards.earned[own_lanes])
                else:
                    self._truncate(step, view, places[indices], own_lanes, buffer)
        self.episode_stats.count_endings(step, ended)
        if not aborted.all():
            self.errors.finished()
        ended_lanes, modes = self.lanes.of(slots), self.mode[slots]  # [M, S], [M]
        rows, seats = np.nonzero(self.lanes.learns[ended_lanes] & ~aborted[:, None])
        counted, seat_counts = ended_lanes[rows, seats], (self.seat_teams[modes] != NOBODY).sum(axis=1)
        self.episode_stats.count_returns(modes[rows], seats, self.rewards.returns[counted], self._decisions[counted])
        rated_returns = self.rewards.rated_returns[ended_lanes]
        on_side = self.seat_teams[modes] == self.side[slots, None]  # [M, S]
        scored_teams = np.column_stack([self.side[slots], self._rival[slots]])
        return Endings(
            slots,
            aborted,
            scores=duel_scores(step.ranks[ended], self.side[slots], self._rival[slots]),
            human_intervened=self._human_intervened[slots],
            match_hashes=self._match_hashes.ended(step, ended),
            returns=rated_returns.mean(axis=1, where=self.seat_teams[modes] != NOBODY),
            lengths=np.maximum(
                self._decisions[ended_lanes].max(axis=1), self._polls[slots] // np.maximum(seat_counts, 2)
            ),
            seat_returns=rated_returns,
            term_returns=self.rewards.term_returns[ended_lanes].mean(axis=1, where=on_side[..., None]),
            team_stats={name: values[ended[:, None], scored_teams] for name, values in step.team_stats.items()},
        )

    def _truncate(self, step: Step, view: str, places: np.ndarray, lanes: np.ndarray, buffer: RolloutBuffer) -> None:
        discounts, seen = np.ones(len(places), np.float32), places
        if self._teamwork:
            seen, discounts = self._teamwork.bootstraps(step, self.mode[step.matches], places)
        observations, masks = self.inputs(step, view, seen, learns=True)
        alone = step.gone.ravel()[seen]  # it has left, and no team-mate has its view: use its last observation
        for name, last in buffer.open_observations(lanes[alone]).items():
            if name in self.policy_map.views[view].observations:
                observations[name][alone] = last
        masks = {name: mask | ~mask.any(1, keepdims=True) for name, mask in masks.items()}  # a game need not give any
        buffer.truncate(lanes, self.rewards.earned[lanes], observations, masks, discounts)

    def _observations(self, step: Step, view: str, places: np.ndarray, *, learns: bool) -> Arrays:
        spaces = self.policy_map.views[view].observations
        observations = {
            name: _rows(step.observations[view][name], places, dtype_of(space)) for name, space in spaces.items()
        }
        if learns and self._teamwork:
            observations |= self._teamwork.inputs(step, self.mode[step.matches], view, places)
        return observations

    def _unplayable(self, observations: Arrays, head: str, row: int, lanes: np.ndarray) -> GameError:
        slot, seat = divmod(int(lanes[row]), self._seats)
        broken = [name for name, array in observations.items() if not np.isfinite(array[row]).all()]
        fault = f"its observation {broken[0]!r} is not finite" if broken else f"its mask for {head!r} allows nothing"
        return GameError(f"seat {seat} of match {slot} must act, but {fault}; `sparring check` tests a game")


def _rows(array: np.ndarray, places: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A copy of some seats of an [M, S, ...] array."""
    return bounded(array.reshape(-1, *array.shape[2:]).take(places, axis=0)).astype(dtype, copy=False)
