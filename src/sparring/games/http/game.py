"""The game `http`: any program that declares its spec, posts observations and is sent actions."""

import logging
from contextlib import closing
from functools import partial
from http import HTTPStatus
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Arrays, Game, Setups, Status, Step
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT
from sparring.games.common.slots import SlotGame, rank_teams
from sparring.games.http.bodies import Refusal
from sparring.games.http.lobby import Lobby
from sparring.games.http.protocol import Turn, read_declaration, read_turn
from sparring.games.http.sequence import Sequences
from sparring.games.http.server import Call, Reply, Server
from sparring.games.http.settings import PROTOCOL, Declaration, GameSettings
from sparring.settings import parse_settings

__all__ = ["GameSettings", "make"]
log = logging.getLogger(__name__)
Message = Declaration | Turn


def make(target: str, settings: GameSettings, slots: int) -> Game:
    if not settings.observations:
        raise SparringError(
            "no client has declared this game yet; `sparring train http` waits for one, "
            "or set game.observations and game.actions (see docs/http.md)"
        )
    return CallingGame(settings, slots)


def declared_settings(target: str, settings: GameSettings) -> dict[str, Any]:
    """Waits for a client to declare its spec, unless the settings hold one."""
    return {} if settings.observations else await_declaration(settings).model_dump(mode="json", exclude_none=True)


def await_declaration(settings: GameSettings) -> GameSettings:
    """The client repeats its spec until an actor has the port."""

    def too_early(text: str) -> Declaration:
        raise Refusal("no game has been declared yet; POST /spec first", HTTPStatus.CONFLICT)

    with closing(Server(settings, {"POST /spec": read_declaration, "POST /step": too_early})) as server:
        log.warning("waiting for a client to POST its spec to %s/spec", server.url)
        while not (calls := server.take(0.5)):
            pass
        for call in calls:
            server.answer(call, Refusal("the trainer is starting; send the spec again", HTTPStatus.SERVICE_UNAVAILABLE))
    return parse_settings(GameSettings, settings.model_dump() | calls[0].message.declared | {"port": server.port})


class CallingGame(SlotGame):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(settings.spec, slots)
        self._settings = settings
        self._totals = np.zeros((slots, self.spec.seats))
        self._scenes = [""] * slots
        self._replies: dict[int, Reply] = {}  # the last of each slot
        self._sequences = Sequences()
        self._lobby: Lobby[Message] | None = None

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        readers = {"POST /spec": read_declaration, "POST /step": partial(read_turn, self.spec)}
        self._lobby = self._lobby or Lobby[Message](self._settings, len(self.phases), readers)  # type: ignore[arg-type]
        self._lobby.offer(matches.tolist())
        self._totals[matches] = 0

    def poll(self, timeout: float) -> Step:
        if lobby := self._lobby:
            for call in lobby.calls(timeout):
                try:
                    if isinstance(call.message, Turn):
                        self._receive(lobby, call, call.message)
                    else:
                        lobby.server.answer(call, self._compare(call.message))
                except Refusal as refusal:
                    lobby.server.answer(call, refusal)
            for slot, key in lobby.expire().items():
                self._sequences.drop(key, told=False)
                self.status[slot], self.acting[slot] = Status.ABORTED, False
                self.phases.send([slot])
            lobby.server.flush()
        return super().poll(timeout)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if lobby := self._lobby:
            heads = {name: array.tolist() for name, array in actions[DEFAULT].items()}
            for row, (slot, acting) in enumerate(zip(matches.tolist(), self.acting[matches].tolist(), strict=True)):
                moves = [
                    {name: values[row][seat] for name, values in heads.items()} if acts else None
                    for seat, acts in enumerate(acting)
                ]
                self._replies[slot] = {"actions": moves}
                lobby.reply(slot, self._replies[slot])
            lobby.server.flush()

    def abort(self, matches: np.ndarray) -> None:
        super().abort(matches)
        if lobby := self._lobby:
            for slot in matches.tolist():
                if (key := lobby.key_of(slot)) is not None:
                    self._sequences.drop(key, told=lobby.is_busy(key))
                if lobby.held(slot):
                    lobby.reply(slot, Refusal("the trainer has dropped this match; begin another", HTTPStatus.GONE))
                lobby.release(slot)
            lobby.server.flush()

    def close(self) -> None:
        if self._lobby:
            self._lobby.server.close()
        self._lobby, self._sequences = None, Sequences()

    def stage(self, match: int) -> Stage:
        return Stage()

    def scene(self, match: int) -> Sketch:
        return Sketch(text=self._scenes[match])

    def _compare(self, declaration: Declaration) -> Reply:
        if declaration.spec == self.spec:
            return {"protocol": PROTOCOL}
        text = f"this server plays another game, {self._settings.declared}; start a new run for a new spec"
        return Refusal(text, HTTPStatus.CONFLICT)

    def _receive(self, lobby: Lobby[Message], call: Call[Message], turn: Turn) -> None:
        sequences, slot = self._sequences, lobby.slot_of(turn.match)
        if lobby.is_busy(turn.match):
            lobby.defer(call)
            return
        if slot is None:
            sequences.check_not_running(turn)
        elif sequences.is_repeat(call):
            sequences.record(call)
            lobby.answer_again(slot, call, self._replies[slot])
            return
        else:
            sequences.check_running(turn)
        if turn.status != Status.RUNNING:
            lobby.server.answer(call, {"actions": [None] * self.spec.seats})
        elif slot is None:
            slot = lobby.seat(turn.match, call)
        if slot is not None:
            sequences.record(call)
            self._write(slot, turn)
            if turn.status == Status.RUNNING:
                lobby.hold(slot, call)
            else:
                lobby.release(slot)

    def _write(self, slot: int, turn: Turn) -> None:
        self.phases.send([slot])
        self.status[slot], self.acting[slot], self._scenes[slot] = turn.status, False, turn.scene
        self.acting[slot, list(turn.masks)] = True
        self.rewards[slot, :, 0] = turn.rewards
        self._totals[slot] += turn.rewards
        for stored, seats in ((self.observations, turn.observations), (self.masks, turn.masks)):
            for seat, arrays in seats.items():
                for name, array in arrays.items():
                    stored[DEFAULT][name][slot, seat] = array
        if turn.ranks is not None:
            self.ranks[slot] = (turn.ranks[:, None] > turn.ranks).sum(1)
        elif turn.status != Status.RUNNING:
            self.ranks[slot] = rank_teams(self._totals[slot], self._settings.teams)
