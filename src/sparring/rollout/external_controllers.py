"""Controllers for ONNX models and for users' classes. What they choose is checked, since neither is our code."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Arrays
from sparring.core.labels import point_mass
from sparring.core.spec import Categorical, View
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.core.trajectories import find_illegal
from sparring.models.onnx.model import Graph
from sparring.players.onnx_player import OnnxPlayer
from sparring.rollout.buffer import RolloutBuffer


class OnnxController:
    buffer: RolloutBuffer | None = None

    def __init__(self, graph: Graph, view: View, lane_count: int, rng: np.random.Generator, *, greedy: bool) -> None:
        self.greedy = greedy
        self._player = OnnxPlayer(graph, view)
        self._label, self._view, self._rng = graph.label, view, np.random.default_rng(rng.integers(2**63))
        self._memory = np.zeros((lane_count, self._player.memory_size), np.float32)
        self._surprisal = np.zeros(0)

    def begin(self, lanes: np.ndarray) -> None:
        self._memory[lanes] = 0

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        outputs, self._memory[lanes] = self._player.run(observations, masks, self._memory[lanes])
        actions, self._surprisal = self._player.choose(outputs, masks, len(lanes), None if self.greedy else self._rng)
        return _checked(actions, self._view, masks, len(lanes), self._label)

    def distributions(self, lanes: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        with STOPWATCH.timing(Part.POLICY):
            outputs, self._memory[lanes] = self._player.run(observations, masks, self._memory[lanes])
        actions, _ = self._player.choose(outputs, masks, len(lanes), None)
        actions = _checked(actions, self._view, masks, len(lanes), self._label)
        known = self._player.distributions(outputs, masks, len(lanes))
        return {
            name: known[name] if name in known else point_mass(head, actions[name])
            for name, head in self._view.actions.items()
        }

    def surprisal(self) -> np.ndarray:
        return self._surprisal


class ClassController:
    buffer: RolloutBuffer | None = None

    def __init__(self, bot: type, view: View, lane_count: int, rng: np.random.Generator, label: str) -> None:
        offered = {"view": view, "seat_count": lane_count, "rng": rng}
        signature = inspect.signature(bot)
        arguments = {name: value for name, value in offered.items() if name in signature.parameters}
        _require_call(signature, f"{label} may ask only for {', '.join(offered)} when it is made", **arguments)
        self._bot = bot(**arguments)
        self._label, self._view = label, view
        _require_call(inspect.signature(self._bot.act), f"{label}.act must take observations, masks, seats", {}, {}, [])

    def begin(self, lanes: np.ndarray) -> None:
        if hasattr(self._bot, "begin"):
            self._bot.begin(lanes.copy())

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        actions = self._bot.act(observations, {name: mask.copy() for name, mask in masks.items()}, lanes.copy())
        if not isinstance(actions, Mapping):
            actions = {next(iter(self._view.actions)): actions}
        return _checked(actions, self._view, masks, len(lanes), self._label)


def _require_call(signature: inspect.Signature, rule: str, /, *arguments: Any, **named: Any) -> None:
    try:
        signature.bind(*arguments, **named)
    except TypeError as error:
        raise SparringError(f"{rule} ({error})") from None


def _checked(chosen: Mapping[str, Any], view: View, masks: Arrays, rows: int, label: str) -> Arrays:
    actions = {}
    for name, head in view.actions.items():
        if chosen.get(name) is None:
            raise SparringError(f"{label} gave no action for {name!r}; give one for each of {', '.join(view.actions)}")
        action, shape = np.asarray(chosen[name]), (rows, *head.shape)
        kinds, wanted = ("iub", "whole numbers") if isinstance(head, Categorical) else ("iuf", "numbers")
        if action.shape != shape or action.dtype.kind not in kinds:
            raise SparringError(
                f"{label} gave {action.dtype}{list(action.shape)} for {name!r}; it must give {wanted} {list(shape)}"
            )
        if isinstance(head, Categorical):
            action = action.astype(np.int64, copy=False)
            if action.min() < 0 or action.max() >= head.size:
                raise SparringError(f"{label} chose outside 0 to {head.size - 1} for {name!r}")
        elif not np.isfinite(action).all():
            raise SparringError(f"{label} gave a number that is not finite for {name!r}")
        else:
            action = action.astype(np.float32, copy=False)
        actions[name] = action
    illegal = find_illegal(view, masks, actions) if masks else None
    if illegal and masks[illegal[0]][illegal[1]].any():  # an empty mask is the game's fault, and the runner says so
        raise SparringError(f"{label} chose what the mask of {illegal[0]!r} forbids; choose where it is true")
    return actions
