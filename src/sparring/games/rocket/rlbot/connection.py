"""RLBot's messages on a TCP socket. Each is a FlatBuffer after its length, in two bytes."""

import socket
from typing import Any

from rlbot import flat

from sparring.core.errors import BadMessageError

_MOST_BYTES = 1 << 16


class Connection:
    """Its methods raise `OSError` if the socket fails or has closed."""

    def __init__(self, opened: socket.socket, *, is_server: bool) -> None:
        self.socket = opened
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        kinds: tuple[Any, Any] = flat.CorePacket, flat.InterfacePacket
        self._sent_as, self._read_as = kinds if is_server else kinds[::-1]
        self._unread = bytearray()

    def send(self, *messages: Any) -> None:
        packed = [self._sent_as(message).pack() for message in messages]
        self.socket.sendall(b"".join(len(data).to_bytes(2, "big") + data for data in packed))

    def receive(self) -> list[Any]:
        """Waits for some bytes, and returns the messages that are then whole."""
        if not (received := self.socket.recv(_MOST_BYTES)):
            raise ConnectionResetError("it closed the connection")
        unread, messages = self._unread, []
        unread += received
        while len(unread) >= 2 and len(unread) >= (end := 2 + int.from_bytes(unread[:2], "big")):
            try:
                messages.append(self._read_as.unpack(bytes(unread[2:end])).message)
            except flat.InvalidFlatbuffer:
                raise BadMessageError("it sent a message that is not RLBot v5's") from None
            del unread[:end]
        return messages
