"""Serves one simulated match over gRPC, with the same sequence of calls as a dotaservice."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from sparring.core.errors import SparringError
from sparring.games.dota import protocol
from sparring.games.dota.protocol import METHODS, TEAM_IDS, TEAM_SIZE, WINS, HeroId, Message, Reply
from sparring.games.dota.settings import DEFAULT_PORT, GameSettings
from sparring.games.dota.simulator.encoding import read_orders, world_state
from sparring.games.dota.simulator.engine import Engine
from sparring.games.dota.simulator.state import NOBODY
from sparring.games.dota.world import TEAMS, Control, no_orders

log = logging.getLogger(__name__)

OBSERVE_WAIT_S = 10.0
MAX_TICKS = 1800  # for one observation
_MAX_CALLS = 8  # more are refused
_SLOT = np.zeros(1, np.int64)


class RequestError(Exception):
    def __init__(self, code: grpc.StatusCode, reason: str) -> None:
        self.code, self.reason = code, reason


class SimulatorService:
    """Each team's state can be observed once. The other team's state is ready after this team has acted."""

    def __init__(self, draw_seed: Callable[[], int] = lambda: secrets.randbits(31)) -> None:
        self._draw_seed = draw_seed
        self._engine = Engine(1)
        self._engine.start(_SLOT, _SLOT, np.zeros((1, 2), int))  # compile now, not within a client's deadline
        self._changed = threading.Condition()
        self._ticks = 0  # ticks per observation; 0 until the first reset
        self._turn = 0
        self._time: float | None = None  # the time of the state that the team in turn was sent
        self._orders = no_orders(1, 2)
        self._is_closed = False

    def reset(self, config: Message) -> Message:
        controls = _controls_of(config)
        with self._changed:
            self._engine.start(_SLOT, np.array([self._draw_seed()]), np.array([controls]))
            radiant, dire = (world_state(self._engine, 0, team) for team in range(2))
            self._ticks, self._orders = config.ticks_per_observation, no_orders(1, 2)
            self._advance()
        reply = protocol.InitialObservation(world_state_radiant=radiant, world_state_dire=dire)
        for player_id, pick in enumerate(config.hero_picks):
            hero = HeroId.SNIPER if player_id % TEAM_SIZE else HeroId.NEVERMORE
            reply.players.add(id=player_id, team_id=pick.team_id, is_bot=True, hero=f"NPC_DOTA_HERO_{hero.name}")
        return reply

    def observe(self, request: Message) -> Message:
        def is_ready() -> bool:
            return self._is_closed or self._winner != NOBODY or (self._turn == team and self._time is None)

        with self._changed:
            team = self._team_of(request)
            if not self._changed.wait_for(is_ready, OBSERVE_WAIT_S) or self._is_closed:
                return protocol.Observation(status=Reply.RESOURCE_EXHAUSTED, team_id=request.team_id)
            if self._winner != NOBODY:
                return protocol.Observation(status=WINS[self._winner], team_id=request.team_id)
            state = world_state(self._engine, 0, team)
            self._time = state.dota_time
        return protocol.Observation(status=Reply.OK, team_id=request.team_id, world_state=state)

    def act(self, request: Message) -> Message:
        with self._changed:
            team = self._team_of(request)
            if team != self._turn or request.actions.dota_time != self._time:
                log.warning("ignored an act of %s: it must follow observe and echo that state's dota_time", TEAMS[team])
                return protocol.Empty()
            self._orders[:, team] = read_orders(request.actions.actions, team * TEAM_SIZE)
            if team:
                self._advance()
            else:
                self._pass_turn(1)
        return protocol.Empty()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    @property
    def _winner(self) -> int:
        return int(self._engine.matches["winner"][0])

    def _advance(self) -> None:
        self._engine.advance(_SLOT, self._orders, self._ticks)
        self._pass_turn(0)

    def _pass_turn(self, team: int) -> None:
        self._turn, self._time = team, None
        self._changed.notify_all()

    def _team_of(self, request: Message) -> int:
        if not self._ticks:
            raise RequestError(
                grpc.StatusCode.FAILED_PRECONDITION, "no game is running, as after a restart; call reset"
            )
        _require(request.team_id in TEAM_IDS, f"team_id is {request.team_id}; it must be 2 or 3")
        return TEAM_IDS.index(request.team_id)


def _controls_of(config: Message) -> list[int]:
    picks, ticks = config.hero_picks, config.ticks_per_observation
    _require(1 <= ticks <= MAX_TICKS, f"ticks_per_observation is {ticks}; it must be from 1 to {MAX_TICKS}")
    _require(config.game_mode == protocol.ONE_ON_ONE_MID, "the simulator plays only DOTA_GAMEMODE_1V1MID")
    teams = [team_id for team_id in TEAM_IDS for _ in range(TEAM_SIZE)]
    _require([pick.team_id for pick in picks] == teams, "hero_picks must be five of Radiant and then five of Dire")
    for number, pick in enumerate(picks):
        if number % TEAM_SIZE:
            _require(pick.control_mode == Control.IDLE, "all but each team's first pick must be idle")
        else:
            _require(pick.hero_id == HeroId.NEVERMORE, "each team's first pick must be NPC_DOTA_HERO_NEVERMORE")
            _require(pick.control_mode in tuple(Control), f"there is no control mode {pick.control_mode}")
    return [pick.control_mode for pick in picks[::TEAM_SIZE]]


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise RequestError(grpc.StatusCode.INVALID_ARGUMENT, reason)


def serve_simulator(settings: GameSettings, host: str, port: int | None) -> AbstractContextManager[list[str]]:
    return serve(SimulatorService(), host, DEFAULT_PORT if port is None else port)


@contextmanager
def serve(service: Any, host: str, port: int) -> Iterator[list[str]]:
    """`service` has `close` and the protocol's three methods, which may reply with a message or with bytes."""

    def handler(method: str) -> grpc.RpcMethodHandler:
        def answer(request: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                reply = getattr(service, method)(METHODS[method][0].FromString(request))
            except DecodeError:
                return context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the request to {method} does not parse")
            except RequestError as error:
                return context.abort(error.code, error.reason)
            return reply if isinstance(reply, bytes) else reply.SerializeToString()

        return grpc.unary_unary_rpc_method_handler(answer)

    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    options = (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", protocol.MAX_MESSAGE_BYTES))
    handlers = grpc.method_handlers_generic_handler(protocol.SERVICE, {method: handler(method) for method in METHODS})
    with ThreadPoolExecutor(_MAX_CALLS) as threads:
        server = grpc.server(threads, [handlers], options=options, maximum_concurrent_rpcs=_MAX_CALLS)
        try:
            bound = server.add_insecure_port(f"{host}:{port}")
        except RuntimeError:
            raise SparringError(f"cannot listen on {host}:{port}; choose another --port or --host") from None
        server.start()
        try:
            yield [f"{host}:{bound}"]
        finally:
            stopped = server.stop(None)
            service.close()
            stopped.wait()
