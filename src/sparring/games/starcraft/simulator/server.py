"""The simulator behind ZeroMQ: a port for each of the two players of one game."""

import itertools
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import zmq

from sparring.core.errors import BadMessageError, SparringError
from sparring.games.starcraft import commands
from sparring.games.starcraft.protocol import messages
from sparring.games.starcraft.protocol.messages import Commands, Error, HandshakeClient, Message
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.simulator.host import Host

log = logging.getLogger(__name__)
PATIENCE_S = 5.0  # for which a client that is ahead waits for the other
_LARGEST_REQUEST_BYTES = 1 << 20
_TICK_MS = 50


@contextmanager
def serving(
    settings: GameSettings,
    host: str,
    port: int | None,
    *,
    seeds: Iterator[int] | None = None,
    patience_s: float = PATIENCE_S,
) -> Iterator[list[str]]:
    """Gives the addresses of player 0, on `port`, and of player 1, on the next. Port 0 picks two free ones."""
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
        game = Host(settings, seeds or itertools.count())
        thread = threading.Thread(target=_serve, args=(sockets, game, stop, patience_s), daemon=True)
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
    game = Host(settings, itertools.count())
    game.answer(0, HandshakeClient())
    game.answer(0, Commands((commands.spawn(0, 0, 100, 100), commands.stop(0))))


def _serve(sockets: list[zmq.Socket], game: Host, stop: threading.Event, patience_s: float) -> None:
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
            elif time.monotonic() > since + patience_s:
                reply = game.drop(1 - player)
            else:
                continue
            del requests[player]
            sockets[player].send(messages.encode(reply))


def _answer(game: Host, player: int, request: Message) -> Message:
    try:
        return game.answer(player, request)
    except Exception as error:  # or the thread would end, and leave a server that listens and never answers
        log.exception("the simulator failed")
        return Error(f"the simulator failed: {error}")
