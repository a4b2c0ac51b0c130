"""Calls to one dotaservice. Each has a deadline, and another thread can cut it short."""

import threading

import grpc
from google.protobuf.message import DecodeError

from sparring.games.dota.decoding import MatchFault
from sparring.games.dota.protocol import LARGEST_MESSAGE_BYTES, METHODS, SERVICE, Message

_OPTIONS = (
    ("grpc.max_receive_message_length", LARGEST_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit an old one's dead connection
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
)
_CLOSED = "the connection was closed"


class Connection:
    """It lasts one match, so a service that has been restarted, or has moved, is met afresh."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.closed = threading.Event()
        self._channel = grpc.insecure_channel(f"dns:///{address}", options=_OPTIONS)
        self._methods = {name: self._channel.unary_unary(f"/{SERVICE}/{name}") for name in METHODS}
        self._probe = self._channel.unary_unary(f"/{SERVICE}/ping")

    def wait_until_open(self, timeout_s: float) -> None:
        """A call to a method that no service has waits for the connection, and any answer shows that there is one."""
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
        except ValueError:  # how gRPC refuses a call on a closed channel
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
