"""Saves every state of chosen matches, one .npz a match. Shapes: T states, M matches, C cars."""

import io
import os
import re
import secrets
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import BadMessageError, SparringError
from sparring.core.files import write_atomically
from sparring.core.game import Arrays
from sparring.core.notices import notify
from sparring.games.rocket.rng import BatchedRng, Stream
from sparring.games.rocket.settings import CARS, GameSettings, Record
from sparring.games.rocket.state import CONTROLS, PADS, Ball, Car, Events, Scene
from sparring.settings import parse_settings

STATES_FORMAT = 1
MOST_STATES = 10_000  # of one match; a longer one keeps its end
MOST_AT_ONCE = 64  # so memory stays below a gigabyte; further matches are passed over
_FILE_NAME = re.compile(r"states-\d{8}-\d{6}-\d{6}-\dv\d-[0-9a-f]{8}\.npz")
_CAR_COLUMNS = {name.lower(): place for name, place in vars(Car).items() if name.isupper() and name != "COLUMNS"}
_CAR_NUMBERS = Car.COLUMNS + len(CONTROLS) + 3  # and whether it touched, demolished or was demolished
_LAYOUT = {"seed": (np.int64, 0), "rated": (np.bool_, 0), "goal": (np.int64, 0), "states": (np.float32, 2)}
_SLACK = 0.01  # the share of the room left that is used before the folder is scanned again; other actors fill it too


@dataclass
class _Capture:
    seed: int
    rated: bool
    states: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=MOST_STATES))


class Recorder:
    """Gathers the states of chosen matches. It delivers each as `seed`, `rated`, `goal` and `states` [T, numbers]."""

    def __init__(self, settings: Record, deliver: Callable[[Arrays], None], is_wanted: Callable[[], bool]) -> None:
        self._settings, self._deliver, self._is_wanted = settings, deliver, is_wanted
        self._captures: dict[int, _Capture] = {}

    def start(self, slots: np.ndarray, seeds: np.ndarray, rated: np.ndarray, scene: Scene) -> None:
        self.drop(slots)
        if not self._is_wanted():
            return
        wanted = {"rated": rated, "training": ~rated, "all": np.ones_like(rated)}[self._settings.matches]
        chosen = np.flatnonzero(wanted & (BatchedRng(seeds, Stream.RECORD).uniform(0, 1) < self._settings.share))
        for row in chosen[: MOST_AT_ONCE - len(self._captures)].tolist():
            self._captures[int(slots[row])] = _Capture(seeds[row], rated[row])
        nothing = np.zeros(scene.cars.shape[:2])
        self.add(slots, np.zeros(len(slots)), scene, Events(nothing, nothing, nothing, nothing))

    def add(self, slots: np.ndarray, ticks: np.ndarray, scene: Scene, events: Events) -> None:
        rows = np.flatnonzero(np.isin(slots, list(self._captures)))
        if len(rows):
            happened = np.stack([events.touches > 0, events.demos, events.demoed], axis=-1)
            cars = np.concatenate([scene.cars, scene.controls, happened], axis=-1).reshape(len(slots), -1)
            states = np.column_stack([ticks, scene.ball, scene.pads, cars])
            for row in rows.tolist():
                self._captures[int(slots[row])].states.append(states[row].astype(np.float32))

    def finish(self, slots: np.ndarray, goals: np.ndarray) -> None:
        for slot, goal in zip(slots.tolist(), goals.tolist(), strict=True):
            capture = self._captures.pop(slot, None)
            if capture and (goal or not self._settings.goals_only):
                notes = {"seed": np.int64(capture.seed), "rated": capture.rated, "goal": np.int64(goal)}
                self._deliver({name: np.array(value) for name, value in (notes | {"states": capture.states}).items()})

    def drop(self, slots: np.ndarray) -> None:
        for slot in slots.tolist():
            self._captures.pop(slot, None)


class StateFolder:
    """Saves what a `Recorder` delivers, within `record.most_mb`."""

    def __init__(self, settings: GameSettings) -> None:
        self.has_room = True
        self._settings = settings.record
        self._pace = {"tick_skip": settings.tick_skip, "action_delay": settings.action_delay}
        self._modes = {1 + Ball.COLUMNS + PADS + CARS[mode] * _CAR_NUMBERS: mode for mode in settings.modes}
        self._folder = Path(settings.record.folder).expanduser()
        self._room = 0.0  # bytes until the next scan of the folder

    def check(self, match: Arrays) -> None:
        """Raises unless a worker's arrays are what a `Recorder` of this game delivers."""
        states = match.get("states", np.zeros(0))
        layout = {name: (array.dtype, array.ndim) for name, array in match.items()}
        if layout != _LAYOUT or states.shape[1] not in self._modes or not 1 <= len(states) <= MOST_STATES:
            raise BadMessageError("a recording is not the states of a match of this game")
        if abs(int(match["goal"])) > 1 or not (np.abs(states) < 1e9).all():
            raise BadMessageError("a recording holds a number that no match gives")

    def save(self, match: Arrays) -> None:
        if not self.has_room:
            return
        buffer, mode = io.BytesIO(), self._modes[match["states"].shape[1]]
        notes: dict[str, Any] = {name: match[name] for name in ("seed", "rated", "goal")} | self._pace
        np.savez_compressed(buffer, format=STATES_FORMAT, mode=mode, **notes, **_by_name(match["states"]))
        name = f"states-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{mode}-{secrets.token_hex(4)}.npz"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SparringError(f"game.record.folder: cannot make {self._folder}: {error.strerror}") from None
        self.has_room = self._has_room_for(buffer.tell())
        if self.has_room:
            write_atomically(self._folder / name, buffer.getvalue(), durable=False)
            self._room -= buffer.tell()
        else:
            limit = f"game.record.most_mb ({self._settings.most_mb:g})"
            notify(f"no more matches are saved: {self._folder} has reached {limit}; raise it, or name another folder")

    def _has_room_for(self, size: int) -> bool:
        """Counts the folder's saved matches, including those of other processes, and no other files."""
        if size <= self._room:
            return True
        left = self._settings.most_mb * 1e6
        for entry in os.scandir(self._folder):
            if _FILE_NAME.fullmatch(entry.name):
                with suppress(FileNotFoundError):  # the user is moving them away
                    left -= entry.stat().st_size
        self._room = left * _SLACK
        return size <= left


class Recordings:
    """A game's recorders: one for this machine's folder, and on a worker one for the trainer's."""

    def __init__(self, settings: GameSettings) -> None:
        self._record, self._folder = settings.record, StateFolder(settings)
        own = Recorder(settings.record, self._folder.save, lambda: self._folder.has_room)
        self._recorders = [own] if settings.record.folder else []

    def wanted_recordings(self) -> dict[str, Any] | None:
        return self._record.model_dump(exclude={"folder", "most_mb"}) if self._record.folder else None

    def send_recordings(self, wanted: Mapping[str, Any], deliver: Callable[[Arrays], None]) -> None:
        self._recorders.append(Recorder(parse_settings(Record, wanted, "game.record."), deliver, lambda: True))

    def store_recording(self, arrays: Arrays) -> None:
        self._folder.check(arrays)
        self._folder.save(arrays)


def _by_name(states: np.ndarray) -> dict[str, Any]:  # [T, numbers]
    ticks, ball, pads, cars = np.split(states, np.cumsum([1, Ball.COLUMNS, PADS]), axis=1)
    cars = cars.reshape(len(states), -1, _CAR_NUMBERS)
    return {
        "tick": ticks[:, 0].astype(np.int64),
        "ball_position": ball[:, Ball.POSITION],
        "ball_velocity": ball[:, Ball.VELOCITY],
        "ball_spin": ball[:, Ball.SPIN],
        "pads": pads,
        **{name: cars[..., place] for name, place in _CAR_COLUMNS.items()},
        "controls": cars[..., Car.COLUMNS : -3],
        **{name: cars[..., place] for name, place in (("touched", -3), ("demos", -2), ("demoed", -1))},
    }
