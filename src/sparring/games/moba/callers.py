"""Battles that call over HTTP: the routes, and what each frame is answered with."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.game import Request
from sparring.games.http.bodies import wrong
from sparring.games.http.lobby import Lobby
from sparring.games.http.server import Call
from sparring.games.moba.battles import News
from sparring.games.moba.moment import Moment
from sparring.games.moba.protocol.commands import RESTART, Command, to_commands
from sparring.games.moba.protocol.frames import Frame, read_frame
from sparring.games.moba.protocol.logs import LogWriter
from sparring.games.moba.protocol.merging import Arrival, LifeCycle
from sparring.games.moba.protocol.roster import Roster
from sparring.games.moba.settings import GameSettings

log = logging.getLogger(__name__)
Message = Frame | Request
_REQUESTS = {"save": Request.CHECKPOINT, "enable_policy": Request.GUIDANCE_ON, "disable_policy": Request.GUIDANCE_OFF}


class Callers:
    def __init__(self, settings: GameSettings, slots: int) -> None:
        self._layout = settings.layout
        self._lobby = Lobby[Message](settings, slots, {"GET /": read_frame, "POST /": _read_post})
        try:
            self._log = LogWriter(Path(settings.log).expanduser(), int(settings.log_mb * 1e6)) if settings.log else None
        except BaseException:
            self._lobby.server.close()
            raise
        self._life = LifeCycle()
        self._moment = Moment.empty(self._layout, slots)
        self._rosters: dict[int, Roster] = {}
        self._replies: dict[int, dict[str, Any]] = {}  # the last of each slot
        self._ready: list[int] = []
        self._lost: list[int] = []

    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self._lobby.offer(matches.tolist())

    def poll(self, timeout_s: float) -> News:
        lobby, requests = self._lobby, []
        for call in lobby.calls(timeout_s):
            if isinstance(call.message, Request):
                requests.append(call.message)
                lobby.server.answer(call, "ok\n")
            elif lobby.is_busy(call.message.key):
                lobby.defer(call)
            elif self._receive(call, call.message):
                self._life.note(call.message)
                if self._log:
                    self._log.write(call.message.text)
        lobby.server.flush()
        matches, lost = np.array(self._ready, int), np.array([*self._lost, *lobby.expire()], int)
        self._ready, self._lost = [], []
        return News(matches, self._moment[matches], lost, tuple(requests))

    def send(self, matches: np.ndarray, heroes: np.ndarray, orders: np.ndarray) -> None:
        for slot, own_heroes, own_orders in zip(matches.tolist(), heroes, orders, strict=True):
            self._answer(slot, to_commands(own_heroes, own_orders))
        self._lobby.server.flush()

    def abort(self, matches: np.ndarray) -> None:
        for slot in matches.tolist():
            self._answer(slot, RESTART)
            self._lobby.release(slot)
        self._lobby.server.flush()

    def close(self) -> None:
        self._lobby.server.close()
        if self._log:
            self._log.close()

    def _receive(self, call: Call[Message], frame: Frame) -> bool:
        """False if there was no room for its battle."""
        lobby = self._lobby
        slot = lobby.slot_of(frame.key)
        arrival = self._life.classify(frame, None if slot is None else self._rosters[slot].frame)
        if arrival == Arrival.NEW_MATCH:
            return self._begin(call, frame, slot)
        if slot is None or arrival == Arrival.NO_TICK:
            lobby.server.answer(call, _reply(frame, () if arrival == Arrival.NO_TICK else RESTART))
        elif arrival == Arrival.REPEAT:
            lobby.answer_again(slot, call, self._replies[slot])
        else:
            self._rosters[slot].advance(frame)
            self._show(slot, call)
        return True

    def _begin(self, call: Call[Message], frame: Frame, old_slot: int | None) -> bool:
        if old_slot is not None:
            self._lobby.release(old_slot)
            self._lost.append(old_slot)
        roster = Roster(self._layout, frame)
        if not roster.is_playable:
            _warn_once(len(roster.state.hero_ids), self._layout.name, self._layout.team_size)
            self._lobby.server.answer(call, _reply(frame, RESTART))
            return True
        slot = self._lobby.seat(frame.key, call)
        if slot is not None:
            self._rosters[slot] = roster
            self._show(slot, call)
        return slot is not None

    def _show(self, slot: int, call: Call[Message]) -> None:
        self._rosters[slot].write(self._moment, slot)
        self._lobby.hold(slot, call)
        self._ready.append(slot)

    def _answer(self, slot: int, commands: Sequence[Command]) -> None:
        if isinstance(frame := self._lobby.held(slot), Frame):
            self._replies[slot] = _reply(frame, commands)
            self._lobby.reply(slot, self._replies[slot])


def _read_post(text: str) -> Message:
    """A frame may be posted too, since many HTTP libraries cannot send a body with GET."""
    if text.startswith("{"):
        return read_frame(text)
    if text not in _REQUESTS:
        raise wrong("the body", text or None, f"{', '.join(_REQUESTS)} or a frame")
    return _REQUESTS[text]


def _reply(frame: Frame, commands: Sequence[Command]) -> dict[str, Any]:
    return {"ID": frame.battle, "tick": -1 if frame.tick is None else frame.tick, "cmd": commands}


@lru_cache(maxsize=64)
def _warn_once(heroes: int, mode: str, team_size: int) -> None:
    text = "a battle began with %d heroes, and was told to restart: game.mode %s needs %d on each side"
    log.warning(text, heroes, mode, team_size)
