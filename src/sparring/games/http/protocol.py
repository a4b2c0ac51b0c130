"""Parses the requests of the JSON protocol, and checks them against the spec. Shapes: S seats."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Arrays, Status
from sparring.core.spec import DEFAULT, GameSpec, Image, Input, View, dtype_of
from sparring.core.trajectories import LARGEST_VALUE
from sparring.games.http.bodies import Refusal, as_object, invalid, json_object
from sparring.games.http.settings import ClientDeclaration, Declaration
from sparring.settings import parse_settings, suggest

LONGEST_ID = 100
LONGEST_SCENE = 10_000
_STATUSES = {status.name.lower(): status for status in Status}


@dataclass(frozen=True)
class StepRequest:
    """One `POST /step`."""

    match: str
    number: int | None  # its place in the match, from 0
    digest: int  # a hash of the body
    status: Status
    observations: dict[int, Arrays]  # by seat, for those that sent one
    masks: dict[int, Arrays]
    rewards: np.ndarray  # [S]
    ranks: np.ndarray | None  # [teams]
    scene: str


def read_declaration(text: str) -> Declaration:
    data = json_object(text)
    _require_known(data, tuple(ClientDeclaration.model_fields), "the spec")
    try:
        declaration = parse_settings(ClientDeclaration, data)
    except SparringError as error:
        raise Refusal(str(error)[:500]) from None
    if not declaration.observations:
        raise Refusal('the spec is empty; send one such as {"observations": {"x": 4}, "actions": {"move": 2}}')
    return declaration


def read_step(spec: GameSpec, text: str) -> StepRequest:
    data, view = json_object(text), spec.views[DEFAULT]
    _require_known(data, ("match", "step", "seats", "status", "ranks", "scene"), "a step")
    match, number = data.get("match"), data.get("step")
    name = "running" if data.get("status") is None else data["status"]
    if type(match) not in (str, int) or len(str(match)) > LONGEST_ID:
        raise invalid("match", match, f"an integer, or a string of up to {LONGEST_ID} characters")
    if number is not None and not _is_index(number, 2**53):
        raise invalid("step", number, "a whole number: 0 for a match's first step, and then one more each time")
    if not isinstance(name, str) or name not in _STATUSES:
        raise invalid("status", name, f"one of {', '.join(_STATUSES)}")
    status, seats = _STATUSES[name], data.get("seats")
    if seats is None and status == Status.ABORTED:
        seats = [None] * spec.seats
    if not isinstance(seats, list) or len(seats) != spec.seats:
        raise invalid("seats", seats, f"a list of {spec.seats}, with an object or null for each seat")
    observations, masks, rewards = {}, {}, np.zeros(spec.seats)
    for seat, entry in enumerate(seats):
        place = f"seats[{seat}]"
        entry = {} if entry is None else as_object(entry, place)
        _require_known(entry, ("observation", "legal", "reward"), place)
        if entry.get("reward") is not None:
            rewards[seat] = _numbers(entry["reward"], (), f"{place}.reward")
        if entry.get("observation") is not None or status == Status.TRUNCATED:
            observations[seat] = _observation(view, entry.get("observation"), f"{place}.observation")
            if status == Status.RUNNING:
                masks[seat] = _masks(view, entry.get("legal"), f"{place}.legal")
    ranks = None if data.get("ranks") is None else _numbers(data["ranks"], (spec.teams,), "ranks")
    scene = "" if data.get("scene") is None else data["scene"]
    if not isinstance(scene, str) or len(scene) > LONGEST_SCENE:
        raise invalid("scene", scene, f"a string of up to {LONGEST_SCENE:,} characters")
    number = None if number is None else int(number)
    return StepRequest(str(match), number, hash(text), status, observations, masks, rewards, ranks, scene)


def _observation(view: View, value: Any, place: str) -> Arrays:
    named = as_object(value, place)
    _require_known(named, tuple(view.observations), place)
    return {name: _input(space, named.get(name), f"{place}.{name}") for name, space in view.observations.items()}


def _input(space: Input, value: Any, place: str) -> np.ndarray:
    if not isinstance(space, Image):
        return _numbers(value, space.shape, place, flags=True).astype(dtype_of(space))
    array = _numbers(value, space.shape, place)
    pixels = np.rint(array)
    if not 0 <= array.min() <= array.max() <= 255:
        raise invalid(place, value, "pixels from 0 to 255")
    if pixels.max() <= 1 and (pixels != array).any():
        raise invalid(place, value, "pixels from 0 to 255, not from 0 to 1; multiply them by 255 and round them")
    return pixels.astype(dtype_of(space))


def _masks(view: View, value: Any, place: str) -> Arrays:
    named = {} if value is None else as_object(value, place)
    _require_known(named, tuple(view.masks), place)
    return {
        name: _mask(named[name], size, f"{place}.{name}") if name in named else np.ones(size, bool)
        for name, size in view.masks.items()
    }


def _mask(choices: Any, size: int, place: str) -> np.ndarray:
    wanted = f"a list of at least one choice from 0 to {size - 1}, or a mask of {size} booleans, not all false"
    if not isinstance(choices, list) or not choices:
        raise invalid(place, choices, wanted)
    if len(choices) == size and all(type(choice) is bool for choice in choices) and any(choices):
        return np.array(choices)
    if not all(_is_index(choice, size) for choice in choices):
        raise invalid(place, choices, wanted)
    if max(choices) <= 1 and len(set(choices)) < len(choices):
        raise invalid(place, choices, f"{wanted}. This looks like a mask of 0 and 1; send false and true")
    mask = np.zeros(size, bool)
    mask[np.array(choices, int)] = True
    return mask


def _is_index(value: Any, size: int) -> bool:
    return type(value) in (int, float) and value == int(value) and 0 <= value < size


def _numbers(value: Any, shape: tuple[int, ...], place: str, *, flags: bool = False) -> np.ndarray:
    """Reads numbers that are flat or nested in `shape`. With `flags`, false and true are 0 and 1."""
    try:
        entries = np.array(value, object)  # as floats, NumPy would take strings and booleans too
        are_numbers = set(map(type, entries.ravel())) <= ({int, float, bool} if flags else {int, float})
    except ValueError:  # it is ragged, or nested too deeply
        are_numbers = False
    array = entries.astype(float) if are_numbers else np.array(np.nan)
    if array.shape not in (shape, (math.prod(shape),)) or not np.abs(array).max() <= LARGEST_VALUE:
        wanted = f"numbers in the shape {list(shape)}" if shape else "a number"
        raise invalid(place, value, f"{wanted}, within {LARGEST_VALUE:g} of 0")
    return array.reshape(shape)


def _require_known(data: dict[str, Any], known: tuple[str, ...], place: str) -> None:
    for key in data:
        if key not in known:
            raise Refusal(f"{place} has the unknown key {key[:LONGEST_ID]!r}; {suggest(key[:LONGEST_ID], known)}")
