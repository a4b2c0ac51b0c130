"""Serves the simulator over ZeroMQ as a TorchCraft server would, with a port for each of the two players.

The computer plays a side that has no client. With two clients, the first to ask for an update advances the game and is
answered at once, and the other then gets the same frame. For fairness, the unit commands of both take effect only after
that update.
"""

import itertools
import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import zmq

from sparring.core.errors import BadMessageError, SparringError
from sparring.games.starcraft import commands
from sparring.games.starcraft.battles import Scenario
from sparring.games.starcraft.commands import KILL, MOST_COMMANDS, SPAWN, Code, Result
from sparring.games.starcraft.protocol import messages
from sparring.games.starcraft.protocol.diffs import make_diff
from sparring.games.starcraft.protocol.frames import Frame
from sparring.games.starcraft.protocol.messages import Command, Commands, EndGame, Error, HandshakeClient, Message
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.simulator.engine import LAG_FRAMES
from sparring.games.starcraft.simulator.game import PLAYER_NAMES, SimulatedGame, handshake

log = logging.getLogger(__name__)
PEER_TIMEOUT_S = 5.0  # how long a client that is ahead waits for the other
MOST_COMBINED_FRAMES = 2400
_LARGEST_REQUEST_BYTES = 1 << 20
_TICK_MS = 50
_MAPS = {"m5v5_c_far.scm": "5m", "dragoons_zealots.scm": "2d_3z"}
_UNIT_COMMANDS = (Code.COMMAND_UNIT, Code.COMMAND_UNIT_PROTECTED)


@dataclass
class _ClientState:
    updates: int  # how many of the game's updates it has received
    frame: int
    combine: int = 1
    last_frame: Frame | None = None
    deaths: list[int] = field(default_factory=list)
    ending: EndGame | None = None  # to be sent as its next reply


class GameServer:
    """Answers decoded messages. It knows nothing of sockets."""

    def __init__(self, settings: GameSettings, seeds: Iterator[int]) -> None:
        self._settings, self._seeds = settings, seeds
        self._map = self._next_map = (f"simulated-{settings.scenario}", settings.battle)
        self._clients: dict[int, _ClientState] = {}
        self._is_micro, self._frame_s = False, 0.0
        self._new_game()

    def must_wait(self, player: int, message: Message) -> bool:
        """Whether an answer would put this client two updates ahead of the other."""
        playing = self._playing()
        is_ahead = len(playing) == 2 and playing[player].updates > playing[1 - player].updates
        return is_ahead and isinstance(message, Commands)

    def drop(self, player: int) -> messages.PlayerLeft:
        self._clients.pop(player, None)
        return messages.PlayerLeft(PLAYER_NAMES[player])

    def answer(self, player: int, message: Message) -> Message:
        if isinstance(message, HandshakeClient):
            return self._handshake(player, message)
        if not isinstance(message, Commands):
            return Error(f"a client cannot send a {type(message).__name__}")
        if player not in self._clients:
            return Error("there is no game for this client; send a handshake first")
        client = self._clients[player]
        results = () if client.ending else self._play(player, client, message.commands)
        if client.ending:
            del self._clients[player]
            return client.ending
        deaths, client.deaths = tuple(client.deaths), []
        return messages.StateUpdate(
            self._frame_data(client), deaths, self._game.frame, self._game.battle_frames, results
        )

    def _playing(self) -> dict[int, _ClientState]:
        return {player: client for player, client in self._clients.items() if client.ending is None}

    def _new_game(self) -> None:
        self._game, self._map, self._updates = SimulatedGame(self._seeds), self._next_map, 0
        self._game.deploy(self._map[1])
        self._is_sandbox = self._is_quitting = self._battle_is_over = self._is_cleared = False

    def _handshake(self, player: int, request: HandshakeClient) -> Message:
        if request.protocol != messages.PROTOCOL:
            return Error(f"Wrong protocol version: {request.protocol}; this server speaks {messages.PROTOCOL}")
        if request.map:
            self._choose_map(request.map)
        if 1 - player not in self._playing():
            self._new_game()
        self._is_micro = request.micro_mode
        self._clients[player] = _ClientState(self._updates, self._game.frame)
        return handshake(self._map[1], self._map[0], player, self._game.battle_frames)

    def _choose_map(self, path: str) -> None:
        name = re.split(r"[/\\]", path)[-1]
        if name.removeprefix("sp_") in _MAPS:
            self._next_map = (name, Scenario.parse(_MAPS[name.removeprefix("sp_")]))

    def _play(self, player: int, client: _ClientState, commands: tuple[Command, ...]) -> tuple[int, ...]:
        results: list[int] = [Result.TOO_MANY_COMMANDS] * len(commands)
        is_shared, deferred = len(self._playing()) == 2, []
        for number, command in enumerate(commands[:MOST_COMMANDS]):
            if is_shared and command.code in _UNIT_COMMANDS:
                deferred.append(number)
            else:
                results[number] = self._execute(player, client, command)
        if client.updates == self._updates and not self._is_quitting:
            self._advance(client.combine)
        for number in deferred:
            results[number] = self._execute(player, client, commands[number])
        client.updates, client.frame = self._updates, self._game.frame
        deaths = self._game.take_deaths()
        for other in self._playing().values():
            other.deaths += deaths
        if self._is_quitting or (not self._is_micro and not self._is_sandbox and self._a_side_is_empty()):
            for number, other in self._playing().items():
                has_won = self._game.has_units(number) and not self._game.has_units(1 - number)
                other.ending = EndGame(self._frame_data(other), number != player if self._is_quitting else has_won)
        return tuple(results)

    def _execute(self, player: int, client: _ClientState, command: Command) -> int:
        code, args = command.code, command.args
        if not min(Code) <= code <= max(Code):
            return Result.UNKNOWN_COMMAND
        if len(args) < (2 if code in _UNIT_COMMANDS else int(code > Code.NOOP)):
            return Result.MISSING_ARGUMENTS
        if code in _UNIT_COMMANDS:
            delay = max(0, client.frame + LAG_FRAMES - self._game.frame)
            return self._game.command(player, args, protected=code == Code.COMMAND_UNIT_PROTECTED, delay=delay)
        if code == Code.COMMAND_OPENBW:
            return self._spawn_or_kill(args)
        if code in (Code.QUIT, Code.RESTART, Code.EXIT_PROCESS):
            self._is_quitting = True
        elif code == Code.SET_MAP:
            self._choose_map(command.text)
        elif code == Code.SET_COMBINE_FRAMES:
            if args[0] > MOST_COMBINED_FRAMES:
                return Result.ERROR
            client.combine = max(args[0], 1)
        elif code == Code.SET_SPEED:
            self._frame_s = max(args[0], 0) / 1000
        return Result.DONE

    def _spawn_or_kill(self, args: tuple[int, ...]) -> int:
        if args[0] not in (KILL, SPAWN):
            return Result.UNKNOWN_COMMAND
        if len(args) < (2 if args[0] == KILL else 5):
            return Result.MISSING_ARGUMENTS
        self._is_sandbox = True  # the client sets up its own battles, so the end of one is not the end of the game
        return self._game.kill(args[1]) if args[0] == KILL else self._game.spawn(*args[1:5])

    def _advance(self, frames: int) -> None:
        self._updates += 1
        time.sleep(min(frames * self._frame_s, PEER_TIMEOUT_S / 2))
        if self._is_micro and self._battle_is_over:
            self._game.remove_all()
            self._game.play_frame()
            self._battle_is_over, self._is_cleared = False, True
            return
        if self._is_cleared:
            self._game.deploy(self._map[1])
            self._is_cleared = False
        computers = {0, 1} - set(self._playing()) if self._settings.computer != "idle" else set()
        for _ in range(frames):
            self._game.play_frame()
            if self._is_micro and self._a_side_is_empty():
                self._battle_is_over = True
                return
            if self._game.battle_frames % self._settings.frames_per_step == 0:
                for computer in computers:
                    self._game.run_bot(self._settings.computer, computer)

    def _a_side_is_empty(self) -> bool:
        return not (self._game.has_units(0) and self._game.has_units(1))

    def _frame_data(self, client: _ClientState) -> messages.FrameData:
        before, client.last_frame = client.last_frame, self._game.to_frame()
        return make_diff(before, client.last_frame) if before else client.last_frame


@contextmanager
def serving(
    settings: GameSettings,
    host: str,
    port: int | None,
    *,
    seeds: Iterator[int] | None = None,
    peer_timeout_s: float = PEER_TIMEOUT_S,
) -> Iterator[list[str]]:
    """Yields the addresses of player 0, on `port`, and of player 1, on the next. Port 0 picks two free ones."""
    first = messages.PORT if port is None else port
    if first == 65535:
        raise SparringError("the second player takes the next port, so --port must be below 65535")
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        sockets = [stack.enter_context(context.socket(zmq.REP)) for _ in range(2)]
        addresses = [_bind(sockets[0], host, first)]
        try:
            addresses.append(_bind(sockets[1], host, first and first + 1))
        except SparringError:  # any outgoing connection may hold it, and most games have no second client
            addresses.append(_bind(sockets[1], host, 0))
            log.warning("port %d is taken, so player 1 is served on %s", first + 1, addresses[1])
        _warm_up(settings)
        stop = threading.Event()
        game = GameServer(settings, seeds or itertools.count())
        thread = threading.Thread(target=_serve, args=(sockets, game, stop, peer_timeout_s), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield addresses


def _bind(socket: zmq.Socket, host: str, port: int) -> str:
    socket.linger, socket.maxmsgsize, socket.ipv6 = 0, _LARGEST_REQUEST_BYTES, ":" in host
    place = {"localhost": "127.0.0.1"}.get(host, f"[{host.strip('[]')}]" if ":" in host else host)
    try:
        socket.bind(f"tcp://{place}:{port or '*'}")
    except zmq.ZMQError as error:
        reason = zmq.strerror(error.errno or 0)
        raise SparringError(f"cannot listen on {place}:{port}: {reason}; choose another --port or --host") from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("tcp://")


def _warm_up(settings: GameSettings) -> None:
    """The first use compiles the engine, which could outlast a client's time-out."""
    game = GameServer(settings, itertools.count())
    game.answer(0, HandshakeClient())
    game.answer(0, Commands((commands.spawn(0, 0, 100, 100), commands.stop(0))))


def _serve(sockets: list[zmq.Socket], game: GameServer, stop: threading.Event, peer_timeout_s: float) -> None:
    requests: dict[int, tuple[Message, float]] = {}  # by player, with when each came
    while not stop.is_set():
        listening = [socket for player, socket in enumerate(sockets) if player not in requests]
        for socket in zmq.select(listening, [], [], _TICK_MS / 1000)[0]:
            parts = socket.recv_multipart()
            try:
                if len(parts) > 1:
                    raise BadMessageError("it has several parts")
                requests[sockets.index(socket)] = messages.decode(parts[0]), time.monotonic()
            except BadMessageError as error:
                socket.send(messages.encode(Error(f"malformed message: {error}")))
        # Answering the one who is behind frees the other, so it comes first.
        for player in sorted(requests, key=lambda player: game.must_wait(player, requests[player][0])):
            request, since = requests[player]
            if not game.must_wait(player, request):
                reply = _answer(game, player, request)
            elif time.monotonic() > since + peer_timeout_s:
                reply = game.drop(1 - player)
            else:
                continue
            del requests[player]
            sockets[player].send(messages.encode(reply))


def _answer(game: GameServer, player: int, request: Message) -> Message:
    try:
        return game.answer(player, request)
    except Exception as error:  # otherwise the thread would end, and the server would listen but never answer
        log.exception("the simulator failed")
        return Error(f"the simulator failed: {error}")
