"""Keeps the steps of a player that does not learn."""

import numpy as np

from sparring.acting.controllers import Controller, Entrant
from sparring.acting.lanes import Lanes
from sparring.core.game import Arrays
from sparring.core.spec import GameSpec, View
from sparring.games.recordings import SEGMENT_STEPS, Seat
from sparring.policy.architecture import policy_key


class Recorder:
    def __init__(self, player: Controller, view: View, lane_count: int) -> None:
        self.lanes = Lanes(view, 0, lane_count, SEGMENT_STEPS, max_age=1)
        self._player = player

    def begin(self, lanes: np.ndarray) -> None:
        self._player.begin(lanes)

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        actions, nothing = self._player.decide(lanes, earned, observations, masks), np.zeros((len(lanes), 1))
        self.lanes.record(lanes, earned, observations, masks, nothing[:, :0], actions, nothing[:, 0], 0)
        return actions


def recorders_for(player: Entrant, spec: GameSpec, index: int, lane_count: int) -> tuple[Entrant, dict[Seat, Recorder]]:
    """`player` with a recorder for each role, and those of mode `index` by their first seat.

    Kept apart by role, the steps can be cloned under any `policy.sharing`.
    """
    modes, recorders, first_seats = list(spec.modes.items()), dict[str, Recorder](), dict[str, Seat]()
    for (number, seat), key in player.seat_keys(spec).items():
        name, mode = modes[number]
        role = policy_key(spec, "role", mode, seat)
        if role not in recorders or (number == index and role not in first_seats):
            recorders[role] = Recorder(player.controllers[key], spec.views[spec.view_of(mode, seat)], lane_count)
        if number == index:
            first_seats.setdefault(role, (name, seat))
    return Entrant(player.name, dict(recorders), "role"), {seat: recorders[role] for role, seat in first_seats.items()}
