"""The bodies of the JSON protocol, checked against the spec. Shapes: S seats."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.chunk import LARGEST_VALUE
from sparring.core.errors import SparringError
from sparring.core.game import Arrays, Status
from sparring.core.spec import DEFAULT, GameSpec, Image, Input, View, dtype_of
from sparring.games.http.bodies import Refusal, as_object, json_object, wrong
from sparring.games.http.settings import ClientDeclaration, Declaration
from sparring.settings import parse_settings, suggest

LONGEST_ID = 100
LONGEST_SCENE = 10_000
_STATUSES = {status.name.lower(): status for status in Status}


@dataclass(frozen=True)
class Turn:
    """One `POST /step`."""

    match: str | int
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


def read_turn(spec: GameSpec, text: str) -> Turn:
    data, view = json_object(text), spec.views[DEFAULT]
    _require_known(data, ("match", "seats", "status", "ranks", "scene"), "a step")
    match, name = data.get("match"), data.get("status") or "running"
    if type(match) not in (str, int) or len(str(match)) > LONGEST_ID:
        raise wrong("match", match, f"an integer, or a string of up to {LONGEST_ID} characters")
    if not isinstance(name, str) or name not in _STATUSES:
        raise wrong("status", name, f"one of {', '.join(_STATUSES)}")
    status, seats = _STATUSES[name], data.get("seats")
    if seats is None and status == Status.ABORTED:
        seats = [None] * spec.seats
    if not isinstance(seats, list) or len(seats) != spec.seats:
        raise wrong("seats", seats, f"a list of {spec.seats}, with an object or null for each seat")
    observations, masks, rewards = {}, {}, np.zeros(spec.seats, np.float32)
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
        raise wrong("scene", scene, f"a string of up to {LONGEST_SCENE:,} characters")
    return Turn(data["match"], status, observations, masks, rewards, ranks, scene)


def _observation(view: View, value: Any, place: str) -> Arrays:
    named = as_object(value, place)
    _require_known(named, tuple(view.observations), place)
    return {name: _input(space, named.get(name), f"{place}.{name}") for name, space in view.observations.items()}


def _input(space: Input, value: Any, place: str) -> np.ndarray:
    array = _numbers(value, space.shape, place)
    if isinstance(space, Image) and not 0 <= array.min() <= array.max() <= 255:
        raise wrong(place, value, "pixels from 0 to 255")
    return array.astype(dtype_of(space))


def _masks(view: View, value: Any, place: str) -> Arrays:
    named = {} if value is None else as_object(value, place)
    _require_known(named, tuple(view.masks), place)
    masks = {name: np.full(size, name not in named) for name, size in view.masks.items()}
    for name, choices in named.items():
        size = view.masks[name]
        listed = isinstance(choices, list) and choices
        if not listed or not all(type(c) in (int, float) and c == int(c) and 0 <= c < size for c in choices):
            raise wrong(f"{place}.{name}", choices, f"a list of at least one choice from 0 to {size - 1}")
        masks[name][np.array(choices, int)] = True
    return masks


def _numbers(value: Any, shape: tuple[int, ...], place: str) -> np.ndarray:
    """Nested as `shape` is, or flat."""
    try:
        array = np.array(value, float)  # without the type, one long string would make every entry as long
    except (TypeError, ValueError):  # it is ragged, nested too deeply, or not numbers
        array = np.array(np.nan)
    if array.shape not in (shape, (math.prod(shape),)) or not np.abs(array).max() <= LARGEST_VALUE:
        wanted = f"numbers in the shape {list(shape)}" if shape else "a number"
        raise wrong(place, value, f"{wanted}, within {LARGEST_VALUE:g} of 0")
    return array.reshape(shape)


def _require_known(data: dict[str, Any], known: tuple[str, ...], place: str) -> None:
    for key in data:
        if key not in known:
            raise Refusal(f"{place} has the unknown key {key[:LONGEST_ID]!r}; {suggest(key[:LONGEST_ID], known)}")
