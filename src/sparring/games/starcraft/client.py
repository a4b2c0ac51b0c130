"""A TorchCraft client, which connects to one player's server."""

import logging
import secrets
from collections.abc import Iterable
from typing import Self

import zmq

from sparring.core.errors import BadMessageError, SparringError
from sparring.games.common.options import with_port
from sparring.games.starcraft.commands import MOST_COMMANDS
from sparring.games.starcraft.protocol import flat, messages
from sparring.games.starcraft.protocol.frames import Vec2
from sparring.games.starcraft.protocol.messages import Command, Commands, Error, HandshakeClient, HandshakeServer
from sparring.games.starcraft.state import State, first_state, next_state

log = logging.getLogger(__name__)
LONGEST_TIMEOUT_S = 86_400


class ServerError(SparringError):
    """A server timed out, refused the handshake or sent a malformed message. Call `connect` to start again."""


def full_address(text: str) -> str:
    """Returns HOST:PORT, with the default port if `text` has none."""
    if not (address := with_port(text.strip().removeprefix("tcp://"), messages.PORT)):
        raise SparringError(f"{text!r} is not an address; write HOST:PORT, such as 127.0.0.1:{messages.PORT}")
    return address


class Client:
    """Call `connect`, then `send` and `receive` in turn, or `step` for both. After a game's end, `connect` again.

    With `micro_battles` the state follows the battles of a map that spawns both sides again and again.
    """

    def __init__(self, address: str = "127.0.0.1", *, micro_battles: bool = False, timeout_s: float = 30) -> None:
        if not 0 < timeout_s <= LONGEST_TIMEOUT_S:
            raise SparringError(f"the time-out is {timeout_s} s; it must be above 0 and at most {LONGEST_TIMEOUT_S:,}")
        self.address = full_address(address)
        self.micro_battles = micro_battles
        self.timeout_s = timeout_s
        self.socket: zmq.Socket | None = None  # readable when `receive` would not wait
        self._state: State | None = None
        self._uid = ""
        self._has_sent = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(
        self,
        *,
        map_path: str | None = None,
        window_size: tuple[int, int] | None = None,
        window_position: tuple[int, int] | None = None,
    ) -> State:
        """Opens a connection and does the handshake. The state has the map and the players, and no frame yet."""
        size, position = (pair and Vec2(*pair) for pair in (window_size, window_position))
        self.send_handshake(HandshakeClient(messages.PROTOCOL, map_path, size, position, self.micro_battles))
        return self.receive()

    def send_handshake(self, handshake: HandshakeClient | None = None) -> None:
        """Opens a connection and sends the handshake, without waiting for the reply."""
        self.close()
        socket: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
        self.socket = socket
        socket.linger, socket.ipv6 = 0, self.address.startswith("[")
        socket.maxmsgsize = flat.LARGEST_BYTES  # a peer that announces more is cut off
        socket.connect(f"tcp://{self.address}")
        self._uid = secrets.token_hex(3)
        self._transmit(handshake or HandshakeClient(micro_mode=self.micro_battles))

    def send(self, commands: Iterable[Command] = ()) -> None:
        """Sends commands without waiting. The first commands after `connect` should hold the settings."""
        if self._state is None:
            raise SparringError(f"there is no connection to {self.address}; call connect() first")
        if self._state.game_ended:
            raise SparringError(f"the game at {self.address} has ended; call connect() for the next one")
        if self._has_sent:
            raise SparringError("commands were sent twice in a row; call receive() after each send()")
        batch = tuple(commands)
        if len(batch) > MOST_COMMANDS:
            raise SparringError(f"{len(batch):,} commands are too many; the server takes {MOST_COMMANDS:,} at once")
        for one in batch:
            _check(one)
        self._transmit(Commands(batch))

    def receive(self) -> State:
        """Waits for the next state. If nothing was sent, it first sends an empty list of commands."""
        if not self._has_sent:
            self.send()
        assert self.socket
        if not self.socket.poll(max(1, round(self.timeout_s * 1000))):
            raise self.timeout_error()
        data, self._has_sent = self.socket.recv(), False
        try:
            if self.socket.rcvmore:
                raise BadMessageError("it has several parts")
            self._state = self._read(messages.decode(data))
        except BadMessageError as error:
            self.close()
            raise ServerError(
                f"{self.address} sent a malformed message: {error}; it must speak TorchCraft 1.4"
            ) from None
        return self._state

    def step(self, commands: Iterable[Command] = ()) -> State:
        self.send(commands)
        return self.receive()

    def timeout_error(self) -> ServerError:
        """Closes the connection to a silent server, and returns the error to raise."""
        self.close()
        return ServerError(
            f"{self.address} did not answer within {self.timeout_s:g} s; check that a TorchCraft server, "
            "or `sparring sim starcraft`, listens there"
        )

    def close(self) -> None:
        if self.socket:
            self.socket.close()
        self.socket, self._state, self._has_sent = None, None, False

    def _transmit(self, message: HandshakeClient | Commands) -> None:
        assert self.socket
        self.socket.send(messages.encode(message, self._uid))
        self._has_sent = True

    def _read(self, reply: messages.Message) -> State:
        if self._state is not None:
            if isinstance(reply, Error):
                log.warning("%s reports an error: %r", self.address, reply.message[:200])
            return next_state(self._state, reply)
        if isinstance(reply, HandshakeServer):
            return first_state(reply, micro_battles=self.micro_battles)
        if isinstance(reply, Error):
            self.close()
            raise ServerError(f"{self.address} refused protocol {messages.PROTOCOL}: {reply.message[:200]!r}")
        raise BadMessageError(f"it is a {type(reply).__name__}, which is no answer to a handshake")


def _check(command: Command) -> None:
    """Rejects a malformed command, which would end a real server's game."""
    if not isinstance(command, Command) or not isinstance(command.text, str):
        raise SparringError(f"{command!r} is not a command; make one with sparring.games.starcraft.commands")
    for number in (command.code, *command.args):
        if not hasattr(number, "__index__") or not -(2**31) <= number < 2**31:
            raise SparringError(f"command {command.code} has the argument {number!r}; each must be a 32-bit integer")
