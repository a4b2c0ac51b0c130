"""Converts what an OpenSpiel program has at hand into a seat's observation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyspiel

from sparring.core.errors import SparringError
from sparring.core.game import Recipe
from sparring.games.adapters.openspiel.loading import ACTION, OBSERVATION, LoadedGame


@dataclass(frozen=True)
class StateCoder:
    loaded: LoadedGame
    seat: int
    name: str = ""

    def encode(self, observation: Any, mask: Any) -> tuple[Any, Any, Callable[[Any], Any]]:
        """`observation` is a `pyspiel.State`, or the seat's tensor with its legal actions as a mask."""
        loaded, seat = self.loaded, self.seat
        if isinstance(observation, pyspiel.State):
            if (
                observation.is_terminal()
                or observation.is_chance_node()
                or seat not in loaded.legal_actions(observation)
            ):
                raise SparringError(f"seat {seat} has no move in this state; give seat=state.current_player()")
            return loaded.observe(observation, seat), observation.legal_actions_mask(seat), int
        if isinstance(observation, Mapping):
            observation, mask = observation.get(OBSERVATION), observation.get("action_mask", mask)
        if mask is None or np.size(observation) != loaded.tensor_size:
            raise SparringError(
                f"give the pyspiel.State, or the {loaded.tensor_size} numbers of its {loaded.tensor_name} together "
                "with mask=state.legal_actions_mask()"
            )
        return np.concatenate([np.ravel(observation), np.arange(loaded.players) == seat]), mask, int

    def recipe(self) -> Recipe:
        loaded = self.loaded
        parts = [
            {"from": [loaded.tensor_name], "as": "flat", "start": 0, "size": loaded.tensor_size},
            {"as": "constant", "start": loaded.tensor_size, "values": np.eye(loaded.players)[self.seat].tolist()},
        ]
        return {"name": self.name, "inputs": {OBSERVATION: parts}, "actions": {ACTION: {"to": [], "first": 0}}}
