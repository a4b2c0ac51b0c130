"""Checks one `Step` against the game interface."""

from collections.abc import Mapping

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Status, Step
from sparring.core.spec import GameSpec, dtype_of


def check_layout(spec: GameSpec, step: Step) -> None:
    """Every array is there, with the right shape and type."""
    if not isinstance(step, Step):
        raise GameError(f"poll returned a {type(step).__name__}; it must return a sparring.Step")
    count = len(step.matches)
    if not count:
        return
    lead = (count, spec.seats)
    _check_array("matches", step.matches, (count,), np.integer)
    _check_array("acting", step.acting, lead, np.bool_)
    _check_array("rewards", step.rewards, (*lead, len(spec.rewards)), np.float32)
    _check_array("status", step.status, (count,), np.integer)
    _check_array("ranks", step.ranks, (count, spec.teams), np.number)
    if step.left is not None:
        _check_array("left", step.left, lead, np.bool_)
    if spec.state:
        _check_array("state", step.state, (count, spec.teams, spec.state.size), np.float32)
    for name, column in step.stats.items():
        _check_array(f"stat {name!r}", column, (count,), np.generic)
    for key, view in spec.views.items():
        for name, space in view.observations.items():
            array = _entry(step.observations, key, name)
            _check_array(f"observation {name!r} of view {key!r}", array, lead + space.shape, dtype_of(space).type)
        for name, size in view.masks.items():
            _check_array(f"mask {name!r} of view {key!r}", _entry(step.masks, key, name), (*lead, size), np.bool_)
    if step.status.min() < min(Status) or step.status.max() > max(Status):
        raise GameError(f"status holds {np.unique(step.status).tolist()}; use the values of sparring.Status")


def check_values(spec: GameSpec, step: Step, seated: Mapping[str, np.ndarray], bots: np.ndarray) -> None:
    """Only the right seats act, and all that will be read is finite.

    `seated` marks, for each view, the seats `[S]` that have it in this mode. `bots` is `[M, S]` bool.
    """
    sound = (step.status != Status.ABORTED)[:, None]
    used = np.any(list(seated.values()), axis=0)
    acting = step.acting & sound
    _refuse(acting & ~used, "is acting, but the mode does not use it")
    _refuse(acting & bots, "is acting, but a bot plays it")
    _refuse(acting & (step.status != Status.RUNNING)[:, None], "is acting in a match that has ended")
    _refuse(sound & used & ~np.isfinite(step.rewards).all(-1), "has a reward that is NaN or infinite")
    if spec.state and step.state is not None and not np.isfinite(step.state[sound[:, 0]]).all():
        raise GameError("the state has NaN or infinity")
    last = (step.status == Status.TRUNCATED)[:, None] & ~bots
    if step.left is not None:
        _refuse(acting & step.left, "is acting, but it has left for good")
        last &= ~step.left
    for key, view in spec.views.items():
        for name in view.observations:
            array = step.observations[key][name]
            if array.dtype.kind == "f":
                finite = np.isfinite(array).reshape(*acting.shape, -1).all(-1)
                _refuse((acting | last) & seated[key] & ~finite, f"has NaN or infinity in its observation {name!r}")


def _refuse(wrong: np.ndarray, fault: str) -> None:  # [M, S]
    if wrong.any():
        raise GameError(f"seat {np.argwhere(wrong)[0, 1]} {fault}")


def _entry(by_view: Mapping[str, Mapping[str, np.ndarray]], view: str, name: str) -> np.ndarray | None:
    return by_view.get(view, {}).get(name)


def _check_array(label: str, array: object, shape: tuple[int, ...], kind: type) -> None:
    if not isinstance(array, np.ndarray):
        raise GameError(f"{label} is {'missing' if array is None else 'not a NumPy array'}")
    if array.shape != shape:
        raise GameError(f"{label} has shape {array.shape}; it must be {shape}")
    if not np.issubdtype(array.dtype, kind):
        raise GameError(f"{label} holds {array.dtype}; it must hold {kind.__name__.rstrip('_')}")
