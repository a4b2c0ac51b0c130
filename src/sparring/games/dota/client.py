"""The client of one dotaservice: its requests, its connection, and the sequence of calls in a match."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from sparring.games.dota import protocol
from sparring.games.dota.base import Outcome
from sparring.games.dota.decoding import MatchFault, read_world
from sparring.games.dota.protocol import METHODS, TEAM_IDS, TEAM_SIZE, WINS, Message, OrderType, Reply
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import (
    MAX_TOWER_LOSS,
    NO_SKILL,
    SKILLS,
    TEAMS,
    TICKS_PER_STEP,
    Control,
    Group,
    Kind,
    World,
    no_orders,
)

log = logging.getLogger(__name__)

RADIANT, DIRE = 0, 1
_MAX_CONNECT_S = 10
_RESET_TIMEOUT_FACTOR = 4
_WINDOW_WAIT_S = 3600  # how long a service with a window may wait for a person
_CREEPS_DUE_S = 5
_RESPAWN_S = 2  # a respawned hero must be listed this soon; in recorded games it is at most one state late
_OPTIONS = (
    ("grpc.max_receive_message_length", protocol.MAX_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would reuse an old one's dead connection
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
)
_CLOSED = "the connection was closed"


def game_config(settings: GameSettings, controls: Sequence[int]) -> Message:
    """The game requires ten heroes, so each Shadow Fiend gets four idle Snipers as teammates."""
    config = protocol.GameConfig(
        host_timescale=settings.timescale,
        ticks_per_observation=TICKS_PER_STEP,
        host_mode=protocol.HostMode[settings.host_mode.upper()],
        game_mode=protocol.ONE_ON_ONE_MID,
    )
    for team_id, control in zip(TEAM_IDS, controls, strict=True):
        config.hero_picks.add(team_id=team_id, hero_id=protocol.HeroId.NEVERMORE, control_mode=control)
        for _ in range(TEAM_SIZE - 1):
            config.hero_picks.add(team_id=team_id, hero_id=protocol.HeroId.SNIPER, control_mode=Control.IDLE)
    return config


def observe_config(team: int) -> Message:
    return protocol.ObserveConfig(team_id=TEAM_IDS[team])


def team_actions(team: int, time: float, player: int, order: np.void | None) -> Message:
    """`time` must equal the time of the team's last state. `order` is None if no agent plays the hero."""
    message = protocol.Actions(team_id=TEAM_IDS[team], actions={"dota_time": time})
    if order is None:
        return message
    add, kind = message.actions.actions.add, int(order["kind"])
    if kind == Kind.MOVE:
        position = {"x": float(order["x"]), "y": float(order["y"]), "z": 0}
        add(actionType=OrderType.MOVE_DIRECTLY, player=player, actionDelay=0, moveDirectly={"location": position})
    elif kind == Kind.ATTACK:
        attack = {"target": int(order["target"]), "once": bool(order["once"])}
        add(actionType=OrderType.ATTACK_TARGET, player=player, actionDelay=0, attackTarget=attack)
    elif kind == Kind.CAST:
        add(actionType=OrderType.CAST_NO_TARGET, player=player, cast={"abilitySlot": int(order["slot"])})
    else:
        add(actionType=OrderType.NONE, player=player, actionDelay=0)
    if order["skill"] != NO_SKILL:
        add(actionType=OrderType.TRAIN_ABILITY, player=player, trainAbility={"ability": SKILLS[order["skill"]]})
    return message


class Connection:
    """Each call has a deadline, and another thread can cancel it with `close`.

    A connection lasts one match, so the next match finds a service that has restarted or moved.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self.closed = threading.Event()
        self._channel = grpc.insecure_channel(f"dns:///{address}", options=_OPTIONS)
        self._methods = {name: self._channel.unary_unary(f"/{protocol.SERVICE}/{name}") for name in METHODS}
        self._probe = self._channel.unary_unary(f"/{protocol.SERVICE}/ping")

    def wait_until_open(self, timeout_s: float) -> None:
        """Calls a method that no service has. The call waits for the connection, so any reply shows that it is open."""
        try:
            self._probe(b"", timeout=timeout_s, wait_for_ready=True)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise MatchFault(f"nothing answered at that address within {timeout_s:g} s") from None
        except ValueError:
            raise MatchFault(_CLOSED) from None

    def call(self, method: str, request: Message, timeout_s: float) -> Message:
        try:
            reply = self._methods[method](request.SerializeToString(), timeout=timeout_s)
        except grpc.RpcError as error:
            raise MatchFault(_explain(error, method, timeout_s)) from None
        except ValueError:  # gRPC raises this for a call on a closed channel
            raise MatchFault(_CLOSED) from None
        try:
            return METHODS[method][1].FromString(reply)
        except DecodeError:
            raise MatchFault(f"the reply to {method} is corrupt: its {len(reply):,} bytes do not parse") from None

    def close(self) -> None:
        self.closed.set()
        self._channel.close()


def _explain(error: grpc.RpcError, method: str, timeout_s: float) -> str:
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return f"the service has stalled: {method} had no answer in {timeout_s:g} s"
    if error.code() == grpc.StatusCode.UNAVAILABLE:
        return f"the connection was lost during {method}, as when a service stops or restarts"
    return f"{method} failed with {error.code().name}: {(error.details() or '')[:200]!r}"


@dataclass(frozen=True)
class PollResult:
    outcome: Outcome
    worlds: tuple[World, ...] = ()  # each team's latest
    turn: int = DIRE  # the team that must act next
    before: tuple[World, ...] = ()  # only in a match's first result: the baseline for rewards


class Session:
    """One match, in the order that a service requires: observe Radiant, act, observe Dire, act.

    Its methods block, and raise `MatchFault`.
    """

    def __init__(self, address: str, settings: GameSettings, controls: list[int]) -> None:
        self.connection = Connection(address)
        self.is_open = False  # whether the service has answered at all
        self._settings = settings
        self._controls = controls
        self._extra_timeout_s = 0 if settings.host_mode == "dedicated" else _WINDOW_WAIT_S
        self._players = [0, 0]
        self._worlds: list[World] = []
        self._turn = DIRE
        self._has_creeps = False
        self._respawned_s = [0.0, 0.0]

    def begin(self, pause_s: float) -> PollResult:
        self.connection.closed.wait(pause_s)
        self.connection.wait_until_open(min(self._settings.timeout_s, _MAX_CONNECT_S))
        self.is_open = True
        if self._extra_timeout_s:
            sides = [name for name, control in zip(TEAMS, self._controls, strict=True) if control != Control.AGENT]
            log.warning(
                "%s opens the game; a person may play %s", self.connection.address, " or ".join(sides) or "no side"
            )
        reply = self._call("reset", game_config(self._settings, self._controls), _RESET_TIMEOUT_FACTOR)
        if reply.status != Reply.OK:
            raise MatchFault(f"reset ended with the status {_name_of(reply.status)}")
        self._players = [self._player_of(team, reply.players) for team in (RADIANT, DIRE)]
        states = (reply.world_state_radiant, reply.world_state_dire)
        self._worlds = [read_world(state, team, self._players[team]) for team, state in enumerate(states)]
        while True:
            before = tuple(self._worlds)
            outcome = self._observe()
            if outcome != Outcome.RUNNING or self._time_of(RADIANT) >= self._settings.wait_until_s:
                break
            self._act(None)
            if (outcome := self._observe()) != Outcome.RUNNING:
                break
            self._act(None)
        outcome = self._seek_turn(outcome)
        return PollResult(outcome, tuple(self._worlds), self._turn, before)

    def play(self, orders: np.ndarray) -> PollResult:  # [2] ORDER; only the team in turn sends its order
        self._act(orders[self._turn])
        outcome = self._seek_turn(self._observe())
        return PollResult(outcome, tuple(self._worlds), self._turn)

    def _seek_turn(self, outcome: Outcome) -> Outcome:
        """Moves on to Dire's state if Radiant has no orders to give."""
        out_of_time = self._time_of(RADIANT) >= self._settings.time_limit_s
        if outcome == Outcome.RUNNING and self._turn == RADIANT and out_of_time:
            self._act(None)
            outcome = self._observe()
            return Outcome.OUT_OF_TIME if outcome == Outcome.RUNNING else outcome
        if outcome == Outcome.RUNNING and self._turn == RADIANT and self._controls[RADIANT] != Control.AGENT:
            self._act(None)
            return self._observe()
        return outcome

    def _observe(self) -> Outcome:
        team = self._turn = 1 - self._turn
        reply = self._call("observe", observe_config(team))
        if reply.status in WINS:
            return Outcome(WINS.index(reply.status))
        if reply.status != Reply.OK:
            raise MatchFault(f"the game stopped with the status {_name_of(reply.status)} and no winner")
        if not reply.HasField("world_state"):
            raise MatchFault("the reply to observe is corrupt: it holds no state")
        world = read_world(reply.world_state, team, self._players[team])
        self._check_transition(self._worlds[team], world)
        world.own["attacked_s"] = np.maximum(world.own["attacked_s"], self._worlds[team].own["attacked_s"])
        self._worlds[team] = world
        return Outcome.RUNNING

    def _act(self, order: np.void | None) -> None:
        team = self._turn
        if self._controls[team] != Control.AGENT:
            order = None
        elif order is None:
            order = no_orders(1)[0]
        self._call("act", team_actions(team, self._time_of(team), self._players[team], order))

    def _check_transition(self, before: World, after: World) -> None:
        earlier, later = before.own[0], after.own[0]
        may_pause = self._settings.host_mode != "dedicated"
        if later["time"] < earlier["time"] or (later["time"] == earlier["time"] and not may_pause):
            times = f"from {earlier['time']:.1f} to {later['time']:.1f} s"
            raise MatchFault(f"game time went {times}, as when another client resets the service")
        if later["respawning"]:
            team = later["team"]
            if not earlier["respawning"]:
                self._respawned_s[team] = later["time"]
            has_not_died = earlier["alive"] and later["deaths"] == earlier["deaths"]
            if has_not_died or later["time"] > self._respawned_s[team] + _RESPAWN_S:
                player = self._players[team]
                raise MatchFault(f"the hero of player {player} is missing from the state at {later['time']:.1f} s")
        if not later["tower_health"] and earlier["tower_health"] > MAX_TOWER_LOSS:
            raise MatchFault(
                f"the mid tower of {TEAMS[later['team']]} is missing from the state at {later['time']:.1f} s"
            )
        self._has_creeps |= bool((after.units["group"] == Group.ALLIED_CREEPS).any())
        if later["time"] > _CREEPS_DUE_S and not self._has_creeps:
            raise MatchFault(f"no creeps have spawned by {later['time']:.1f} s")

    def _player_of(self, team: int, players: list[Message]) -> int:
        """Returns the team's player id. The list is in the order of the picks, but ids shift when a person joins."""
        if len(players) != 2 * TEAM_SIZE:
            raise MatchFault(f"reset listed {len(players)} players, not {2 * TEAM_SIZE}")
        mates = players[team * TEAM_SIZE : (team + 1) * TEAM_SIZE]
        if mates[0].team_id != TEAM_IDS[team]:
            raise MatchFault("reset did not list five Radiant players and then five Dire")
        if self._controls[team] != Control.AGENT:
            return next((mate.id for mate in mates if not mate.is_bot), mates[0].id)
        if not mates[0].is_bot:
            raise MatchFault(f"a person has taken the agent's seat, the first of {TEAMS[team]}")
        return mates[0].id

    def _time_of(self, team: int) -> float:
        return float(self._worlds[team].own["time"][0])

    def _call(self, method: str, request: Message, timeouts: int = 1) -> Message:
        return self.connection.call(method, request, timeouts * self._settings.timeout_s + self._extra_timeout_s)


def _name_of(status: int) -> str:
    return next((reply.name for reply in Reply if reply == status), str(status))
