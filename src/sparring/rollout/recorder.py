"""Keeps the steps of a player that does not learn."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.core.game import Arrays
from sparring.core.spec import GameSpec, View
from sparring.core.trajectories import TrajectoryBatch
from sparring.games.common.recordings import SEGMENT_STEPS, Recording, Seat
from sparring.games.registry import without_local_keys
from sparring.rollout.buffer import RolloutBuffer
from sparring.rollout.controllers import Controller, SeatedPlayer


class Recorder:
    def __init__(self, player: Controller, view: View, lane_count: int) -> None:
        self.buffer = RolloutBuffer(view, 0, lane_count, SEGMENT_STEPS, max_age=1)
        self._player = player
        self._kept: TrajectoryBatch | None = None

    def begin(self, lanes: np.ndarray) -> None:
        self._player.begin(lanes)

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        actions, nothing = self._player.decide(lanes, earned, observations, masks), np.zeros((len(lanes), 1))
        self.buffer.record(lanes, earned, observations, masks, nothing[:, :0], actions, nothing[:, 0], 0)
        return actions

    def steps(self) -> TrajectoryBatch | None:
        """All steps so far, except those of segments that are still open."""
        if trajectories := self.buffer.collect():
            demonstrated = replace(trajectories, demonstrated=np.ones(trajectories.steps, bool))
            self._kept = TrajectoryBatch.join([self._kept, demonstrated]) if self._kept else demonstrated
        return self._kept


class _BySeat(SeatedPlayer):
    def seat_keys(self, spec: GameSpec) -> dict[tuple[int, int], str]:
        modes = enumerate(spec.modes.values())
        return {(index, seat): f"{index}/{seat}" for index, mode in modes for seat in range(mode.seats)}


def recorders_for(
    player: SeatedPlayer, spec: GameSpec, index: int, lane_count: int
) -> tuple[SeatedPlayer, dict[Seat, Recorder]]:
    """`player` with a recorder in each seat of mode `index`. Kept apart, the steps suit any `policy.sharing`."""
    (name, mode), keys = list(spec.modes.items())[index], player.seat_keys(spec)
    controllers = {f"{number}/{seat}": player.controllers[key] for (number, seat), key in keys.items()}
    recorders = {}
    for seat in range(mode.seats):
        view = spec.views[spec.view_of(mode, seat)]
        recorders[name, seat] = controllers[f"{index}/{seat}"] = Recorder(
            controllers[f"{index}/{seat}"], view, lane_count
        )
    return _BySeat(player.name, controllers), recorders


def recording_of(table: Mapping[str, Any], spec: GameSpec, recorders: Mapping[Seat, Recorder]) -> Recording:
    batches = {seat: trajectories for seat, recorder in recorders.items() if (trajectories := recorder.steps())}
    return Recording(without_local_keys(table), spec, batches)
