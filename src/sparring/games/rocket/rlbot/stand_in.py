"""A stand-in for RLBot's server that runs RocketSim, for testing workers on the real game.

It knows what a worker sends: a match, controls and states. It starts no bots, and has no clock, countdown or replays.
"""

import math
import select
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rlbot import flat

from sparring.core.errors import BadMessageError, SparringError
from sparring.games.rocket.bindings import load_meshes, rs
from sparring.games.rocket.rlbot.arena_packets import field_of, game_packet, pads_of, player_of
from sparring.games.rocket.rlbot.connection import Connection
from sparring.games.rocket.settings import CARS, RLBOT_PORT, GameSettings
from sparring.games.rocket.state import CONTROLS, GOAL_LINE_Y, TICKS_PER_S

_GOAL_TICKS = TICKS_PER_S  # from a goal to the kickoff
_MOST_CLIENTS = 8
_IDLE_S, _STALLED_S = 0.05, 5.0


class _Match:
    def __init__(self, configuration: flat.MatchConfiguration) -> None:
        teams = [player.team for player in configuration.player_configurations]
        if len(teams) > max(CARS.values()) or not set(teams) <= {0, 1}:
            raise BadMessageError("a match has too many cars, or an unknown team")
        self.arena = arena = rs.Arena(rs.GameMode.SOCCAR)
        self._cars, self._pads = [arena.add_car(team) for team in teams], pads_of(arena)
        self.awaited = set(range(len(teams)))  # cars that have had no controls since the last tick
        self.speed, self._frame, self._kickoff_at = 1.0, 0, 0
        self._may_be_set = configuration.enable_state_setting
        self._touched_s: dict[int, float] = {}  # by a car's id
        arena.set_ball_touch_callback(self._on_touch)
        for set_callback in (arena.set_shot_event_callback, arena.set_save_event_callback):
            set_callback(lambda **_: None)  # the engine counts shots and saves only if it has one
        arena.reset_kickoff(0)

    def control(self, given: flat.PlayerInput) -> None:
        if given.player_index < len(self._cars):
            controls = {name: getattr(given.controller_state, name) for name in CONTROLS}
            self._cars[given.player_index].set_controls(rs.CarControls(**_finite(controls)))
            self.awaited.discard(given.player_index)

    def set_state(self, desired: flat.DesiredGameState) -> None:
        if not self._may_be_set:
            return
        for ball in desired.ball_states[:1]:
            self.arena.ball.set_state(_moved(self.arena.ball.get_state(), ball.physics))
        for car, wanted in zip(self._cars, desired.car_states, strict=False):
            state = _moved(car.get_state(), wanted.physics)
            state.boost = state.boost if wanted.boost_amount is None else wanted.boost_amount
            car.set_state(state)
        if desired.match_info and (desired.match_info.game_speed or 0) > 0:
            self.speed = desired.match_info.game_speed or 1

    def tick(self) -> flat.GamePacket:
        self._frame += 1
        self.awaited = set(range(len(self._cars)))
        if self._frame == self._kickoff_at:
            self.arena.reset_kickoff(self._frame % 2**31)
        elif self._frame > self._kickoff_at:
            self.arena.step(1)
            if abs(self.arena.ball.get_state().pos.y) > GOAL_LINE_Y:
                self._kickoff_at = self._frame + _GOAL_TICKS
        phase = flat.MatchPhase.GoalScored if self._frame < self._kickoff_at else flat.MatchPhase.Active
        players = [player_of(car, self._touched_s.get(car.id)) for car in self._cars]
        return game_packet(self.arena.ball, players, self._pads, self._frame, phase)

    def _on_touch(self, arena: Any, car: Any, data: None) -> None:
        self._touched_s[car.id] = self._frame / TICKS_PER_S


def _finite(numbers: dict[str, Any]) -> dict[str, Any]:
    if not all(map(math.isfinite, numbers.values())):
        raise BadMessageError("a number is not finite")
    return numbers


def _moved(state: Any, physics: flat.DesiredPhysics | None) -> Any:
    """What `physics` leaves out stays as it is."""

    def merged(wanted: Any, present: Any, names: tuple[str, ...] = ("x", "y", "z")) -> dict[str, float]:
        given = {name: value for name in names if (value := getattr(wanted, name, None)) is not None}
        return {name: getattr(present, name) for name in names} | _finite(given)

    if physics:
        state.pos, state.vel = (
            rs.Vec(**merged(physics.location, state.pos)),
            rs.Vec(**merged(physics.velocity, state.vel)),
        )
        state.ang_vel = rs.Vec(**merged(physics.angular_velocity, state.ang_vel))
        angles = merged(physics.rotation, state.rot_mat.as_angle(), ("pitch", "yaw", "roll"))
        state.rot_mat = rs.Angle(**angles).as_rot_mat()
    return state


class _Server:
    def __init__(self, listener: socket.socket, *, lockstep: bool) -> None:
        self._listener, self._lockstep = listener, lockstep
        self._clients: dict[socket.socket, Connection] = {}
        self._ready: set[socket.socket] = set()  # those that get packets
        self._match: _Match | None = None
        self._tick_due = 0.0

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            is_timed = self._match and self._ready and not self._lockstep
            wait_s = min(max(self._tick_due - time.monotonic(), 0), _IDLE_S) if is_timed else _IDLE_S
            for readable in select.select([self._listener, *self._clients], [], [], wait_s)[0]:
                if readable is self._listener:
                    self._accept()
                    continue
                with self._dropping(readable):
                    for message in self._clients[readable].receive():
                        self._handle(readable, message)
            self._tick_if_due()
        for client in self._clients:
            client.close()

    def _accept(self) -> None:
        with suppress(OSError):
            client = self._listener.accept()[0]
            if len(self._clients) >= _MOST_CLIENTS:
                return client.close()
            client.settimeout(_STALLED_S)
            self._clients[client] = Connection(client, is_server=True)

    def _handle(self, client: socket.socket, message: Any) -> None:
        match message:
            case flat.MatchConfiguration():
                self._match = _Match(message)
                self._clients[client].send(message, field_of(self._match.arena))
            case flat.InitComplete():
                self._ready.add(client)
            case flat.PlayerInput() if self._match:
                self._match.control(message)
            case flat.DesiredGameState() if self._match:
                self._match.set_state(message)

    def _tick_if_due(self) -> None:
        match, now = self._match, time.monotonic()
        if not (match and self._ready) or (match.awaited if self._lockstep else now < self._tick_due):
            return
        self._tick_due = max(self._tick_due, now - _IDLE_S) + 1 / (TICKS_PER_S * match.speed)
        packet = match.tick()
        for client in list(self._ready):
            with self._dropping(client):
                self._clients[client].send(packet)

    @contextmanager
    def _dropping(self, client: socket.socket) -> Iterator[None]:
        """Closes the connection of a client that has gone, stalls or sends nonsense."""
        try:
            yield
        except (OSError, BadMessageError):
            self._ready.discard(client)
            self._clients.pop(client).socket.close()


@contextmanager
def serving(settings: GameSettings, host: str, port: int | None) -> Iterator[list[str]]:
    load_meshes()
    host, port = host.strip("[]"), RLBOT_PORT if port is None else port
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SparringError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another --port or --host"
        ) from None
    stop = threading.Event()
    thread = threading.Thread(target=_Server(listener, lockstep=settings.lockstep).run, args=(stop,), daemon=True)
    with listener:
        thread.start()
        try:
            yield [f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"]
        finally:
            stop.set()
            thread.join()
