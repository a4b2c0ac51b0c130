"""Keeps the steps of a player that does not learn."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.core.game import Arrays
from sparring.core.spec import GameSpec, View
from sparring.core.trajectories import Chunk
from sparring.games.common.recordings import SEGMENT_STEPS, Recording, Seat
from sparring.games.registry import without_local_keys
from sparring.rollout.buffer import Lanes
from sparring.rollout.controllers import Controller, Entrant


class Recorder:
    def __init__(self, player: Controller, view: View, lane_count: int) -> None:
        self.lanes = Lanes(view, 0, lane_count, SEGMENT_STEPS, max_age=1)
        self._player = player
        self._kept: Chunk | None = None

    def begin(self, lanes: np.ndarray) -> None:
        self._player.begin(lanes)

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        actions, nothing = self._player.decide(lanes, earned, observations, masks), np.zeros((len(lanes), 1))
        self.lanes.record(lanes, earned, observations, masks, nothing[:, :0], actions, nothing[:, 0], 0)
        return actions

    def steps(self) -> Chunk | None:
        """All steps so far, except those of segments that are still open."""
        if chunk := self.lanes.collect():
            shown = replace(chunk, shown=np.ones(chunk.steps, bool))
            self._kept = Chunk.join([self._kept, shown]) if self._kept else shown
        return self._kept


class _BySeat(Entrant):
    def seat_keys(self, spec: GameSpec) -> dict[tuple[int, int], str]:
        modes = enumerate(spec.modes.values())
        return {(index, seat): f"{index}/{seat}" for index, mode in modes for seat in range(mode.seats)}


def recorders_for(player: Entrant, spec: GameSpec, index: int, lane_count: int) -> tuple[Entrant, dict[Seat, Recorder]]:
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
    chunks = {seat: chunk for seat, recorder in recorders.items() if (chunk := recorder.steps())}
    return Recording(without_local_keys(table), spec, chunks)
