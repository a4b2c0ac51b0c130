"""Plays on the real game through an RLBot v5 server, in place of RocketSim's arenas. Shapes: C cars.

One connection drives every car, which the server allows in a match with state setting. The game does not wait, so all
is timed by its frames, and a match whose player falls a whole step behind is aborted.
"""

import select
import socket
import time
from typing import Any

import numpy as np
from rlbot import flat

from sparring.core.errors import BadMessageError, MatchError
from sparring.games.rocket.bindings import ActionTable
from sparring.games.rocket.rlbot.connection import Connection
from sparring.games.rocket.rlbot.contents import OCTANE
from sparring.games.rocket.rlbot.runtime.packets import IN_PLAY, PacketReader, controller_of
from sparring.games.rocket.settings import GameSettings
from sparring.games.rocket.state import (
    CONTROLS,
    ENDLESS_BOOST,
    GOAL_LINE_Y,
    TICKS_PER_S,
    Events,
    Scene,
    angles_of,
    attack_signs,
    length,
)

SILENCE_S = 5.0  # without a packet, in play
START_S = 45.0  # for a match to load; below the default of `acting.timeout_s`. The next match waits on
RETRY_S = 1.0
_LAUNCHERS = {"steam": flat.Launcher.Steam, "epic": flat.Launcher.Epic, "none": flat.Launcher.NoLaunch}
_SETTING_PACKETS = 30  # a state that has not shown after so many is sent again
_NEAR = 400.0  # a body that has been set may move this far before a packet shows it


class RealMatch:
    """The server's one endless match. It is begun again when another number of cars is wanted, or after a failure."""

    def __init__(self, settings: GameSettings) -> None:
        self.address, self._settings = settings.servers[0], settings
        self.reader: PacketReader | None = None  # once the field is known
        self._connection: Connection | None = None
        self._cars = 0

    def open(self, cars: int) -> None:
        if self._connection and cars == self._cars:
            return
        self.close()
        host, _, port = self.address.rpartition(":")
        try:
            opened = socket.create_connection((host.strip("[]"), int(port)), SILENCE_S)
        except OSError as error:
            time.sleep(RETRY_S)
            raise self._failure(error) from None
        self._connection, self._cars = Connection(opened, is_server=False), cars
        self.send(flat.ConnectionSettings(), self._configuration(cars), flat.InitComplete())

    def send(self, *messages: Any) -> None:
        assert self._connection
        try:
            self._connection.send(*messages)
        except OSError as error:
            raise self._failure(error) from None

    def exchange(self, controls: np.ndarray, wait_s: float = SILENCE_S) -> list[flat.GamePacket]:  # [C, CONTROLS]
        """Sends the controls, and returns all packets that have come. It waits so long for the first."""
        self.send(*(flat.PlayerInput(car, controller_of(row)) for car, row in enumerate(controls)))
        assert self._connection
        packets: list[flat.GamePacket] = []
        try:
            while select.select([self._connection.socket], [], [], 0 if packets else wait_s)[0]:
                for message in self._connection.receive():
                    if isinstance(message, flat.FieldInfo):
                        self.reader = PacketReader(message)
                    elif isinstance(message, flat.GamePacket):
                        packets.append(message)
        except (OSError, BadMessageError) as error:
            raise self._failure(error) from None
        return packets

    def close(self) -> None:
        if self._connection:
            self._connection.socket.close()
        self._connection = self.reader = None

    def _failure(self, error: Exception) -> MatchError:
        self.close()
        reason = getattr(error, "strerror", None) or error
        return MatchError(f"cannot play on {self.address}: {reason}; start RLBot's server, or `sparring sim rocket`")

    def _configuration(self, cars: int) -> flat.MatchConfiguration:
        bot = flat.CustomBot("sparring", loadout=flat.PlayerLoadout(car_id=OCTANE), agent_id="sparring/training")
        return flat.MatchConfiguration(
            launcher=_LAUNCHERS[self._settings.launcher],
            game_map_upk="Stadium_P",
            player_configurations=[flat.PlayerConfiguration(bot, int(sign < 0)) for sign in attack_signs(cars)],
            skip_replays=True,
            instant_start=True,
            mutators=flat.MutatorSettings(match_length=flat.MatchLengthMutator.Unlimited),
            enable_state_setting=True,
        )


class RealArena:
    """As `Arenas`, with one slot. The game's pads and a car's jumps cannot be set, so they carry over a start."""

    def __init__(self, match: RealMatch, cars: int, action_table: ActionTable, settings: GameSettings) -> None:
        self._match, self._cars, self._action_table, self._settings = match, cars, action_table, settings
        self.shots, self.saves = np.zeros((2, 1, cars))
        self.ticks, self.held, self.scene = np.zeros(1, np.int64), np.zeros((1, cars), np.intp), Scene.zeros(1, cars)
        self._packet = flat.GamePacket()  # the latest of play
        self._first_frame, self._is_endless = 0, False
        self._touched_at = np.zeros(cars)  # a tick, or minus infinity

    def start(self, slots: np.ndarray, scene: Scene, seeds: np.ndarray) -> None:
        match, deadline, waited = self._match, time.monotonic() + START_S, 0
        match.open(self._cars)
        while time.monotonic() < deadline:
            packets = match.exchange(np.zeros((self._cars, len(CONTROLS))))
            if not (packets and match.reader and self._can_be_set(packets[-1])):
                waited = 0
            elif waited and _shows(packets[-1], scene):
                self._begin(packets[-1], is_endless=scene.boost[0, 0] == ENDLESS_BOOST)
                return
            elif (waited := waited + 1) % _SETTING_PACKETS == 1:
                match.send(_desired_state(scene, self._settings.game_speed))
        raise MatchError(f"no match of {self._cars} cars took its start on {match.address} within {START_S:g} s")

    def step(
        self, slots: np.ndarray, actions: np.ndarray, delays: np.ndarray | None = None, spans: np.ndarray | None = None
    ) -> tuple[Scene, Events]:
        match, before, scored = self._match, self._packet, False
        waits = self._settings.action_delay if delays is None else delays[0]
        span, began = self._settings.tick_skip if spans is None else int(spans[0]), self._first_frame + self.ticks[0]
        if self._is_endless:
            match.send(flat.DesiredGameState(car_states=[flat.DesiredCarState(boost_amount=100)] * self._cars))
        while not scored and (elapsed := self._packet.match_info.frame_num - began) < span:
            rows = np.where(elapsed >= waits, actions[0], self.held[0])
            if not (packets := match.exchange(self._action_table.rows[rows])):
                match.close()
                raise MatchError(f"{match.address} sent no packet for {SILENCE_S:g} s")
            scored = any(self._follow(packet) for packet in packets)
        if (late := self._packet.match_info.frame_num - began - span) >= self._settings.tick_skip:
            raise MatchError(f"the player fell {late} ticks behind the game; lower game.game_speed, or free a core")
        self.ticks += span
        self.held[:] = actions
        touches, demos, demoed, shots, saves = (_counts(self._packet) > _counts(before)).astype(np.float32)
        self.shots += shots
        self.saves += saves
        self._touched_at[touches > 0] = self.ticks[0]
        since_touch_s = (self.ticks[0] - self._touched_at) / TICKS_PER_S
        return self._read(scored=scored), Events(touches[None], demos[None], demoed[None], since_touch_s[None])

    def drop(self, slots: object) -> None:
        """The game plays on until the next start."""

    def close(self) -> None:
        self._match.close()

    def _can_be_set(self, packet: flat.GamePacket) -> bool:
        return self._is_play(packet) and not any(player.demolished_timeout > 0 for player in packet.players)

    def _is_play(self, packet: flat.GamePacket) -> bool:
        return packet.match_info.match_phase in IN_PLAY and len(packet.players) == self._cars and bool(packet.balls)

    def _begin(self, packet: flat.GamePacket, *, is_endless: bool) -> None:
        assert self._match.reader
        self._match.reader.reset()
        self._match.reader.follow(packet, 0)
        self._packet, self._first_frame, self._is_endless = packet, packet.match_info.frame_num, is_endless
        self.ticks[:] = self.shots[:] = self.saves[:] = 0
        self.held[:], self._touched_at[:] = ActionTable.RELEASED, -np.inf
        self._read(scored=False)

    def _follow(self, packet: flat.GamePacket) -> bool:
        """Returns whether a goal has been scored."""
        if packet.match_info.match_phase == flat.MatchPhase.GoalScored:
            return True
        ticks = packet.match_info.frame_num - self._packet.match_info.frame_num
        if not self._is_play(packet) or ticks < 0:
            raise MatchError(f"the match on {self._match.address} was paused or changed")
        assert self._match.reader
        self._match.reader.follow(packet, ticks)
        self._packet = packet
        return False

    def _read(self, *, scored: bool) -> Scene:
        """The game decides what is a goal, and then removes the ball. A scene tells it by where the ball is."""
        assert self._match.reader
        scene = self._match.reader.scene(self._packet)
        if not (np.isfinite(scene.ball).all() and np.isfinite(scene.cars).all()):
            raise MatchError(f"{self._match.address} sent a number that is not finite")
        y = scene.ball[0, 1]
        scene.ball[0, 1] = np.copysign(GOAL_LINE_Y + 1, y) if scored else y.clip(-GOAL_LINE_Y, GOAL_LINE_Y)
        scene.controls[:] = self._action_table.rows[self.held]
        if self._is_endless:
            scene.boost[:] = ENDLESS_BOOST
        self.scene[np.zeros(1, np.intp)] = scene
        return scene


def _counts(packet: flat.GamePacket) -> np.ndarray:  # [5, C]
    """For each car, numbers that rise when it touches the ball, demolishes, is demolished, shoots and saves."""
    counts = []
    for player in packet.players:
        touched_s, score = player.latest_touch.game_seconds if player.latest_touch else -1, player.score_info
        counts.append((touched_s, score.demolitions, player.demolished_timeout > 0, score.shots, score.saves))
    return np.array(counts).T


def _shows(packet: flat.GamePacket, scene: Scene) -> bool:
    places = [packet.balls[0].physics.location, *(player.physics.location for player in packet.players)]
    wanted = np.concatenate([scene.ball_position, scene.position[0]])
    return bool((length(wanted - [(place.x, place.y, place.z) for place in places]) < _NEAR).all())


def _desired_state(scene: Scene, speed: float) -> flat.DesiredGameState:
    def physics(body: list[list[float]]) -> flat.DesiredPhysics:  # its position, velocity, spin and angles
        place, *motion = (flat.Vector3Partial(*vector) for vector in body[:3])
        return flat.DesiredPhysics(place, flat.RotatorPartial(*body[3]), *motion)

    bodies = np.stack([scene.position, scene.velocity, scene.spin, angles_of(scene.forward, scene.up)], axis=2)[0]
    tanks = scene.boost[0].clip(max=100).tolist()
    cars = [flat.DesiredCarState(physics(body), tank) for body, tank in zip(bodies.tolist(), tanks, strict=True)]
    ball = flat.DesiredBallState(physics([*scene.ball.reshape(3, 3).tolist(), [0, 0, 0]]))
    return flat.DesiredGameState([ball], cars, flat.DesiredMatchInfo(game_speed=speed))
