"""One match on one service, in the order that the service demands: observe Radiant, act, observe Dire, act."""

import logging
from dataclasses import dataclass

import numpy as np

from sparring.games.dota import requests
from sparring.games.dota.client import Connection
from sparring.games.dota.decoding import MatchFault, read_world
from sparring.games.dota.protocol import PICKS_A_TEAM, TEAM_IDS, WINS, Message, Reply
from sparring.games.dota.referee import Outcome
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import LAST_BLOWS, TEAMS, Control, Group, World, no_orders

log = logging.getLogger(__name__)

RADIANT, DIRE = 0, 1
_LONGEST_CONNECT_S = 10
_RESET_TIMEOUTS = 4
_WINDOW_WAIT_S = 3600  # what a service with a window waits for a person
_CREEPS_DUE_S = 5
_RESPAWN_S = 2  # until a respawned hero must be listed; in recorded games it is at most one state late


@dataclass(frozen=True)
class News:
    outcome: Outcome
    worlds: tuple[World, ...] = ()  # each team's latest
    turn: int = DIRE  # the team whose orders are awaited
    before: tuple[World, ...] = ()  # in the first news only: what rewards are measured from


class Session:
    """Its methods block, and raise `MatchFault`."""

    def __init__(self, address: str, settings: GameSettings, controls: list[int]) -> None:
        self.connection = Connection(address)
        self.is_open = False  # whether the service has answered at all
        self._settings = settings
        self._controls = controls
        self._patience_s = 0 if settings.host_mode == "dedicated" else _WINDOW_WAIT_S
        self._players = [0, 0]
        self._worlds: list[World] = []
        self._turn = DIRE
        self._has_creeps = False
        self._respawned_s = [0.0, 0.0]

    def begin(self, pause_s: float) -> News:
        self.connection.closed.wait(pause_s)
        self.connection.wait_until_open(min(self._settings.timeout_s, _LONGEST_CONNECT_S))
        self.is_open = True
        if self._patience_s:
            sides = [name for name, control in zip(TEAMS, self._controls, strict=True) if control != Control.AGENT]
            log.warning(
                "%s opens the game; a person may play %s", self.connection.address, " or ".join(sides) or "no side"
            )
        reply = self._call("reset", requests.game_config(self._settings, self._controls), _RESET_TIMEOUTS)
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
        return News(outcome, tuple(self._worlds), self._turn, before)

    def play(self, orders: np.ndarray) -> News:  # [2] ORDER, of which only that of the team in turn is sent
        self._act(orders[self._turn])
        outcome = self._seek_turn(self._observe())
        return News(outcome, tuple(self._worlds), self._turn)

    def _seek_turn(self, outcome: Outcome) -> Outcome:
        """Go on to Dire's state if Radiant has no orders to give."""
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
        reply = self._call("observe", requests.observe_config(team))
        if reply.status in WINS:
            return Outcome(WINS.index(reply.status))
        if reply.status != Reply.OK:
            raise MatchFault(f"the game stopped with the status {_name_of(reply.status)} and no winner")
        if not reply.HasField("world_state"):
            raise MatchFault("the reply to observe is corrupt: it holds no state")
        world = read_world(reply.world_state, team, self._players[team])
        self._check_follows(self._worlds[team], world)
        world.own["attacked_s"] = np.maximum(world.own["attacked_s"], self._worlds[team].own["attacked_s"])
        self._worlds[team] = world
        return Outcome.RUNNING

    def _act(self, order: np.void | None) -> None:
        team = self._turn
        if self._controls[team] != Control.AGENT:
            order = None
        elif order is None:
            order = no_orders(1)[0]
        self._call("act", requests.team_actions(team, self._time_of(team), self._players[team], order))

    def _check_follows(self, before: World, after: World) -> None:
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
        if not later["tower_health"] and earlier["tower_health"] > LAST_BLOWS:
            raise MatchFault(
                f"the mid tower of {TEAMS[later['team']]} is missing from the state at {later['time']:.1f} s"
            )
        self._has_creeps |= bool((after.units["group"] == Group.ALLIED_CREEPS).any())
        if later["time"] > _CREEPS_DUE_S and not self._has_creeps:
            raise MatchFault(f"no creeps have spawned by {later['time']:.1f} s")

    def _player_of(self, team: int, players: list[Message]) -> int:
        """The list follows the picks. Ids do not, once a person is in the lobby."""
        if len(players) != 2 * PICKS_A_TEAM:
            raise MatchFault(f"reset listed {len(players)} players, not {2 * PICKS_A_TEAM}")
        mates = players[team * PICKS_A_TEAM : (team + 1) * PICKS_A_TEAM]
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
        return self.connection.call(method, request, timeouts * self._settings.timeout_s + self._patience_s)


def _name_of(status: int) -> str:
    return next((reply.name for reply in Reply if reply == status), str(status))
