"""Captures one match for a replay: a header, and a frame for each poll that returns it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sparring.core.game import Arrays, Setups, Status, Step
from sparring.core.scene import Draws, KeepsSecrets, NamesActions, PreparesToDraw, Sketch, Stage
from sparring.replays.encoding import ending_record, header_record, sketch_record
from sparring.replays.records import LONGEST_NAME, MOST_NAMES, Record, check_header, line_of
from sparring.rollout.controllers import PolicyController
from sparring.rollout.planning import PlanningController
from sparring.rollout.policy_info import PolicyInfo, describe_actions, describe_search, policy_info
from sparring.rollout.runner import MatchRunner


@dataclass(frozen=True)
class MatchStart:
    """How a match began."""

    slot: int
    mode: int
    seed: int
    rated: bool
    players: tuple[str, ...]  # by seat

    @staticmethod
    def of(
        runner: MatchRunner, slots: np.ndarray, setups: Setups, player_numbers: np.ndarray, row: int
    ) -> "MatchStart":
        """From what `MatchObserver.starting` is given."""
        players = tuple(runner.policy_map.names[seated] for seated in player_numbers[row].tolist())
        return MatchStart(
            int(slots[row]), int(setups.mode[row]), int(setups.seed[row]), bool(setups.rated[row]), players
        )


class MatchCapture:
    """Make it before the game starts the match, pass on the observer's calls, and `close` it."""

    def __init__(
        self,
        runner: MatchRunner,
        start: MatchStart,
        deliver: Callable[[Record], None],
        *,
        game: str,
        steps: int | None = None,
        viewer_seat: int | None = None,
    ) -> None:
        """`deliver` gets each frame once it is whole. Scenes hide what `viewer_seat` cannot see."""
        self.header: Record = {}  # filled in at the first poll
        self.frame: Record = {}  # the latest, which has no actions until the seats have chosen
        self.slot = start.slot
        self._runner, self._players, self._deliver = runner, start.players, deliver
        mode, self._mode = list(runner.spec.modes.items())[start.mode]
        self._header_fields = {"game": game[-LONGEST_NAME:], "mode": mode, "seed": start.seed, "rated": start.rated}
        self._header_fields |= {"steps": steps, "rewards": list(runner.spec.rewards)}
        self._stage = Stage()
        self._infos: dict[int, PolicyInfo] = {}  # of the seats that are about to act
        self._row: int | None = None  # in the step that awaits its actions
        source = runner.game
        self._scene: Callable[[int], Sketch] = source.scene if isinstance(source, Draws) else lambda slot: Sketch()
        if viewer_seat is not None and isinstance(source, KeepsSecrets):
            self._scene = lambda slot: source.scene_for(slot, viewer_seat)
        self._name_choices = source.name_choices if isinstance(source, NamesActions) else _numbers
        self._prepared = source if isinstance(source, PreparesToDraw) else None
        if self._prepared is not None:
            self._prepared.film(self.slot, True)

    def close(self) -> None:
        prepared, self._prepared = self._prepared, None
        if prepared is not None:
            prepared.film(self.slot, False)

    def polled(self, step: Step) -> None:
        rows = np.flatnonzero(step.matches == self.slot)
        if not len(rows):
            return
        row, status = int(rows[0]), Status(step.status[rows[0]])
        if not self.header:
            self._write_header(status)
        if status == Status.ABORTED:  # the last scene stays
            scene = {key: part for key, part in self.frame.items() if key != "agents"}
            self._finish(scene | {"outcome": {"status": "aborted", "ranks": [], "stats": {}}})
            return
        frame = sketch_record(sketch := self._scene(self.slot), self._stage)
        if agents := self._rewards(step.rewards[row, : self._mode.seats]):
            frame["agents"] = agents
        if status == Status.RUNNING:
            self.frame, self._row, self._infos = frame, row, self._policy_infos(step, row)
            return
        values = {name[:LONGEST_NAME]: float(column[row]) for name, column in list(step.stats.items())[:MOST_NAMES]}
        stats = {name: _rounded(value) for name, value in values.items() if math.isfinite(value)}
        ranks = [int(rank) for rank in step.ranks[row, : self._mode.team_count]]
        outcome = {"status": status.name.lower(), "ranks": ranks, "stats": stats}
        self._finish(frame | {"outcome": outcome | ending_record(sketch)})

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        row, self._row = self._row, None
        if row is None:
            return
        agents = {agent["seat"]: agent for agent in self.frame.get("agents", ())}
        for seat, info in self._infos.items():
            controller, name = self._runner.lanes.controller_of(self._lane(seat))
            view = self._runner.policy_map.views[name]
            source = step.taken.actions if step.taken is not None and step.taken.seats[row, seat] else actions
            taken = {head: array[row, seat] for head, array in source[name].items()}
            name_choices = partial(self._name_choices, self.slot, seat)
            records = describe_actions(view, taken, info, name_choices)
            if isinstance(controller, PlanningController):
                found = controller.last_search(self._lane(seat))
                records[0]["searched"] = describe_search(*found, partial(name_choices, records[0]["head"]))
            agents[seat] = agents.get(seat, {"seat": seat}) | {"actions": records}
            if info.value is not None:
                agents[seat]["value"] = _rounded(info.value)
        self._finish(self.frame | {"agents": [agents[seat] for seat in sorted(agents)]} if agents else self.frame)

    def _finish(self, frame: Record) -> None:
        self.frame = frame
        self._deliver(frame)

    def _write_header(self, status: Status) -> None:
        game = self._runner.game
        if isinstance(game, Draws) and status != Status.ABORTED:
            self._stage = game.stage(self.slot)
        self.header = header_record(self._stage, self._mode, self._players, **self._header_fields)
        check_header(line_of(self.header))

    def _rewards(self, terms: np.ndarray) -> list[Record]:  # [seats, R] unweighted
        weighted, names = terms * self._runner.rewards.weights, self.header["rewards"]
        earned = [
            {name: _rounded(amount) for name, amount in zip(names, amounts, strict=True) if amount}
            for amounts in weighted.tolist()
        ]
        return [{"seat": seat, "rewards": rewards} for seat, rewards in enumerate(earned) if rewards]

    def _policy_infos(self, step: Step, row: int) -> dict[int, PolicyInfo]:
        infos = dict.fromkeys(np.flatnonzero(step.acting[row]).tolist(), PolicyInfo())
        groups: dict[tuple[PolicyController, str], list[int]] = {}
        for seat in infos:
            controller, view = self._runner.lanes.controller_of(self._lane(seat))
            if isinstance(controller, PolicyController):
                groups.setdefault((controller, view), []).append(seat)
        for (controller, view), seats in groups.items():
            observations, masks = self._runner.inputs(step, view, row * self._runner.spec.seats + np.array(seats))
            memory = controller.memory[[self._lane(seat) for seat in seats]]
            infos.update(zip(seats, policy_info(controller.policy, observations, masks, memory), strict=True))
        return infos

    def _lane(self, seat: int) -> int:
        return self.slot * self._runner.spec.seats + seat


def _numbers(match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
    return [str(choice) for choice in choices]


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
