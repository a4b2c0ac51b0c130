"""Saves every state of chosen matches, one .npz a match. Shapes: T states, M matches, C cars."""

import io
import os
import re
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import write_atomically
from sparring.core.notices import notify
from sparring.games.rocket.rng import BatchedRng, Stream
from sparring.games.rocket.settings import GameSettings
from sparring.games.rocket.state import CONTROLS, PADS, Ball, Car, Events, Scene

STATES_FORMAT = 1
MOST_STATES = 10_000  # of one match; a longer one keeps its end
MOST_AT_ONCE = 64  # so memory stays below a gigabyte; further matches are passed over
_FILE_NAME = re.compile(r"states-\d{8}-\d{6}-\d{6}-\dv\d-[0-9a-f]{8}\.npz")
_CAR_COLUMNS = {name.lower(): place for name, place in vars(Car).items() if name.isupper() and name != "COLUMNS"}
_SLACK = 0.01  # the share of the room left that is used before the folder is scanned again; other actors fill it too


@dataclass
class _Capture:
    notes: dict[str, Any]
    states: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=MOST_STATES))


class Recorder:
    def __init__(self, settings: GameSettings) -> None:
        self._settings = settings.record
        self._pace = {"tick_skip": settings.tick_skip, "action_delay": settings.action_delay}
        self._folder = Path(settings.record.folder).expanduser()
        self._captures: dict[int, _Capture] = {}
        self._room = 0.0  # bytes until the next scan of the folder
        self._is_full = False

    def start(self, slots: np.ndarray, mode: str, seeds: np.ndarray, rated: np.ndarray, scene: Scene) -> None:
        if self._is_full:
            return
        self.drop(slots)
        wanted = {"rated": rated, "training": ~rated, "all": np.ones_like(rated)}[self._settings.matches]
        chosen = np.flatnonzero(wanted & (BatchedRng(seeds, Stream.RECORD).uniform(0, 1) < self._settings.share))
        for row in chosen[: MOST_AT_ONCE - len(self._captures)].tolist():
            self._captures[int(slots[row])] = _Capture({"mode": mode, "seed": seeds[row], "rated": rated[row]})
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
                self._save(capture, int(goal))

    def drop(self, slots: np.ndarray) -> None:
        for slot in slots.tolist():
            self._captures.pop(slot, None)

    def _save(self, capture: _Capture, goal: int) -> None:
        buffer = io.BytesIO()
        notes = {"format": STATES_FORMAT, "goal": goal, **self._pace, **capture.notes}
        np.savez_compressed(buffer, **notes, **_by_name(np.array(capture.states)))
        name = f"states-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{capture.notes['mode']}-{secrets.token_hex(4)}.npz"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SparringError(f"game.record.folder: cannot make {self._folder}: {error.strerror}") from None
        if self._has_room_for(buffer.tell()):
            write_atomically(self._folder / name, buffer.getvalue(), durable=False)
            self._room -= buffer.tell()
        else:
            self._is_full = True
            self._captures.clear()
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


def _by_name(states: np.ndarray) -> dict[str, Any]:  # [T, numbers]
    ticks, ball, pads, cars = np.split(states, np.cumsum([1, Ball.COLUMNS, PADS]), axis=1)
    cars = cars.reshape(len(states), -1, Car.COLUMNS + len(CONTROLS) + 3)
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
