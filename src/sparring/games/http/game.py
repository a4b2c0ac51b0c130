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
from sparring.games.http.protocol import StepRequest, read_declaration, read_step
from sparring.games.http.router import MatchRouter
from sparring.games.http.sequence import StepTracker
from sparring.games.http.server import Call, Reply, Server
from sparring.games.http.settings import PROTOCOL, Declaration, GameSettings
from sparring.settings import parse_settings

log = logging.getLogger(__name__)
Message = Declaration | StepRequest


def make(target: str, settings: GameSettings, slots: int) -> Game:
    if not settings.observations:
        raise SparringError(
            "no client has declared this game yet; `sparring train http` waits for one, "
            "or set game.observations and game.actions (see docs/http.md)"
        )
    return HttpGame(settings, slots)


def declared_settings(target: str, settings: GameSettings) -> dict[str, Any]:
    """Waits for a client to declare its spec, unless the settings hold one."""
    if settings.observations:
        return {}

    def too_early(text: str) -> Declaration:
        raise Refusal("no game has been declared yet; POST /spec first", HTTPStatus.CONFLICT)

    with closing(Server(settings, {"POST /spec": read_declaration, "POST /step": too_early})) as server:
        log.warning("waiting for a client to POST its spec to %s/spec", server.url)
        while not (calls := server.take(0.5)):
            pass
        for call in calls:  # the client repeats its spec until an actor has opened the port
            server.answer(call, Refusal("the trainer is starting; send the spec again", HTTPStatus.SERVICE_UNAVAILABLE))
    table = settings.model_dump() | calls[0].message.declared | {"port": server.port}
    return parse_settings(GameSettings, table).model_dump(mode="json", exclude_none=True)


class HttpGame(SlotGame):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(settings.spec, slots)
        self._settings = settings
        self._totals = np.zeros((slots, self.spec.seats))
        self._scenes = [""] * slots
        self._replies: dict[int, Reply] = {}  # each slot's last reply, for retries
        self._tracker = StepTracker()
        self._router: MatchRouter[Message] | None = None

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        readers = {"POST /spec": read_declaration, "POST /step": partial(read_step, self.spec)}
        self._router = self._router or MatchRouter[Message](self._settings, len(self.phases), readers)  # type: ignore[arg-type]
        self._router.offer(matches.tolist())
        self._totals[matches] = 0

    def poll(self, timeout: float) -> Step:
        if router := self._router:
            for call in router.calls(timeout):
                try:
                    if isinstance(call.message, StepRequest):
                        self._receive(router, call, call.message)
                    else:
                        router.server.answer(call, self._compare(call.message))
                except Refusal as refusal:
                    router.server.answer(call, refusal)
            for slot, key in router.expire().items():
                self._tracker.drop(key, notified=False)
                self.status[slot], self.acting[slot] = Status.ABORTED, False
                self.phases.send([slot])
            router.server.flush()
        return super().poll(timeout)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if router := self._router:
            heads = {name: array.tolist() for name, array in actions[DEFAULT].items()}
            for row, (slot, acting) in enumerate(zip(matches.tolist(), self.acting[matches].tolist(), strict=True)):
                moves = [
                    {name: values[row][seat] for name, values in heads.items()} if acts else None
                    for seat, acts in enumerate(acting)
                ]
                self._replies[slot] = {"actions": moves}
                router.reply(slot, self._replies[slot])
            router.server.flush()

    def abort(self, matches: np.ndarray) -> None:
        super().abort(matches)
        if router := self._router:
            for slot in matches.tolist():
                if (key := router.key_of(slot)) is not None:
                    self._tracker.drop(key, notified=router.is_busy(key))
                if router.held(slot):
                    router.reply(slot, Refusal("the trainer has dropped this match; begin another", HTTPStatus.GONE))
                router.release(slot)
            router.server.flush()

    def close(self) -> None:
        if self._router:
            self._router.server.close()
        self._router, self._tracker = None, StepTracker()

    def stage(self, match: int) -> Stage:
        return Stage()

    def scene(self, match: int) -> Sketch:
        return Sketch(text=self._scenes[match])

    def _compare(self, declaration: Declaration) -> Reply:
        if declaration.spec == self.spec:
            return {"protocol": PROTOCOL}
        text = f"this server plays another game, {self._settings.declared}; start a new run for a new spec"
        return Refusal(text, HTTPStatus.CONFLICT)

    def _receive(self, router: MatchRouter[Message], call: Call[Message], step: StepRequest) -> None:
        tracker, slot = self._tracker, router.slot_of(step.match)
        if router.is_busy(step.match):
            router.defer(call)
            return
        if slot is None:
            tracker.check_not_running(step)
        elif tracker.is_repeat(call):
            tracker.record(call)
            router.answer_again(slot, call, self._replies[slot])
            return
        else:
            tracker.check_running(step)
        if step.status != Status.RUNNING:
            router.server.answer(call, {"actions": [None] * self.spec.seats})
        elif slot is None:
            slot = router.assign_slot(step.match, call)
        if slot is not None:
            tracker.record(call)
            self._write(slot, step)
            if step.status == Status.RUNNING:
                router.hold(slot, call)
            else:
                router.release(slot)

    def _write(self, slot: int, step: StepRequest) -> None:
        self.phases.send([slot])
        self.status[slot], self.acting[slot], self._scenes[slot] = step.status, False, step.scene
        self.acting[slot, list(step.masks)] = True
        self.rewards[slot, :, 0] = step.rewards
        self._totals[slot] += step.rewards
        for stored, seats in ((self.observations, step.observations), (self.masks, step.masks)):
            for seat, arrays in seats.items():
                for name, array in arrays.items():
                    stored[DEFAULT][name][slot, seat] = array
        if step.ranks is not None:
            self.ranks[slot] = (step.ranks[:, None] > step.ranks).sum(1)
        elif step.status != Status.RUNNING:
            self.ranks[slot] = rank_teams(self._totals[slot], self._settings.teams)
