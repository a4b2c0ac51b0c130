"""The backend for battles that call over HTTP: its routes, and the reply to each frame."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.game import Request
from sparring.games.http.bodies import invalid
from sparring.games.http.router import MatchRouter
from sparring.games.http.server import Call
from sparring.games.moba.protocol.commands import RESTART, Command, to_commands
from sparring.games.moba.protocol.frames import Frame, read_frame
from sparring.games.moba.protocol.logs import LogWriter
from sparring.games.moba.protocol.merging import FrameClassifier, FrameKind, SnapshotBuilder
from sparring.games.moba.reply_times import ReplyTimes
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.snapshot import PollResult, Snapshot

log = logging.getLogger(__name__)
Message = Frame | Request
_REQUESTS = {"save": Request.CHECKPOINT, "enable_policy": Request.GUIDANCE_ON, "disable_policy": Request.GUIDANCE_OFF}


class HttpBattles:
    def __init__(self, settings: GameSettings, slots: int) -> None:
        self._layout = settings.layout
        self._router = MatchRouter[Message](settings, slots, {"GET /": read_frame, "POST /": _read_post})
        try:
            self._log = LogWriter(Path(settings.log).expanduser(), int(settings.log_mb * 1e6)) if settings.log else None
        except BaseException:
            self._router.server.close()
            raise
        self._classifier = FrameClassifier()
        self._snapshot = Snapshot.empty(self._layout, slots)
        self._builders: dict[int, SnapshotBuilder] = {}
        self._replies: dict[int, dict[str, Any]] = {}  # each slot's last reply, for retries
        self._reply_times = ReplyTimes(settings.late_ms)
        self._ready: list[int] = []
        self._lost: list[int] = []

    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self._router.offer(matches.tolist())

    def poll(self, timeout_s: float) -> PollResult:
        router, requests = self._router, []
        for call in router.calls(timeout_s):
            if isinstance(call.message, Request):
                requests.append(call.message)
                router.server.answer(call, "ok\n")
            elif router.is_busy(call.message.key):
                router.defer(call)
            elif self._receive(call, call.message):
                self._classifier.record(call.message)
                if self._log:
                    self._log.write(call.message.text)
        router.server.flush()
        matches, lost = np.array(self._ready, int), np.array([*self._lost, *router.expire()], int)
        self._ready, self._lost = [], []
        return PollResult(matches, self._snapshot[matches], lost, tuple(requests), self._reply_times.take_samples())

    def send(self, matches: np.ndarray, heroes: np.ndarray, orders: np.ndarray) -> None:
        for slot, own_heroes, own_orders in zip(matches.tolist(), heroes, orders, strict=True):
            self._answer(slot, to_commands(own_heroes, own_orders))
        self._router.server.flush()

    def abort(self, matches: np.ndarray) -> None:
        for slot in matches.tolist():
            self._answer(slot, RESTART)
            self._router.release(slot)
        self._router.server.flush()

    def close(self) -> None:
        self._router.server.close()
        if self._log:
            self._log.close()

    def _receive(self, call: Call[Message], frame: Frame) -> bool:
        """Handles one frame. Returns False if there was no free slot for its battle."""
        router = self._router
        slot = router.slot_of(frame.key)
        kind = self._classifier.classify(frame, None if slot is None else self._builders[slot].frame)
        if kind == FrameKind.NEW_MATCH:
            return self._begin(call, frame, slot)
        if slot is None or kind == FrameKind.NO_TICK:
            router.server.answer(call, _reply(frame, () if kind == FrameKind.NO_TICK else RESTART))
        elif kind == FrameKind.REPEAT:
            router.answer_again(slot, call, self._replies[slot])
        else:
            self._builders[slot].advance(frame)
            self._enqueue(slot, call)
        return True

    def _begin(self, call: Call[Message], frame: Frame, old_slot: int | None) -> bool:
        if old_slot is not None:
            self._router.release(old_slot)
            self._lost.append(old_slot)
        builder = SnapshotBuilder(self._layout, frame)
        if not builder.is_playable:
            _warn_once(len(builder.state.hero_ids), self._layout.name, self._layout.team_size)
            self._router.server.answer(call, _reply(frame, RESTART))
            return True
        slot = self._router.assign_slot(frame.key, call)
        if slot is not None:
            self._builders[slot] = builder
            self._enqueue(slot, call)
        return slot is not None

    def _enqueue(self, slot: int, call: Call[Message]) -> None:
        self._builders[slot].write(self._snapshot, slot)
        self._router.hold(slot, call)
        self._ready.append(slot)

    def _answer(self, slot: int, commands: Sequence[Command]) -> None:
        if isinstance(frame := self._router.held(slot), Frame):
            self._replies[slot] = _reply(frame, commands)
            self._reply_times.add(self._router.reply(slot, self._replies[slot]).arrived_s)


def _read_post(text: str) -> Message:
    """A frame may be posted too, since many HTTP libraries cannot send a body with GET."""
    if text.startswith("{"):
        return read_frame(text)
    if text not in _REQUESTS:
        raise invalid("the body", text or None, f"{', '.join(_REQUESTS)} or a frame")
    return _REQUESTS[text]


def _reply(frame: Frame, commands: Sequence[Command]) -> dict[str, Any]:
    return {"ID": frame.battle, "tick": -1 if frame.tick is None else frame.tick, "cmd": commands}


@lru_cache(maxsize=64)
def _warn_once(heroes: int, mode: str, team_size: int) -> None:
    text = "a battle began with %d heroes, and was told to restart: game.mode %s needs %d on each side"
    log.warning(text, heroes, mode, team_size)
