"""Records a server's game, and can launch and end that server."""

import ctypes
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sparring.core.errors import SparringError
from sparring.games.starcraft.client import Client, ServerError
from sparring.games.starcraft.commands import Code, command
from sparring.games.starcraft.replays import ReplayWriter, Terrain
from sparring.games.starcraft.state import State

GAME_ENDED = "the game ended"
_GRACE_S = 3
_MOST_REPLIES_WITHOUT_FRAME = 100


def record(
    client: Client, server: subprocess.Popen | None, *, combine: int, keyframe: int, most_frames: int
) -> tuple[ReplayWriter, str]:
    """The frames, and why they end. What was recorded before a fault or an interrupt is kept."""
    state = _connect(client, server)
    writer = ReplayWriter(Terrain.of(state.game), keyframe)
    # The server waits for us, so that frames are evenly spaced however slow we are.
    settings = {Code.SET_SPEED: 0, Code.SET_GUI: 0, Code.SET_BLOCKING: 1, Code.SET_COMBINE_FRAMES: combine}
    client.send([*(command(code, value) for code, value in settings.items()), command(Code.MAP_HACK)])
    frameless = 0
    try:
        while not state.game_ended:
            if writer.frame_count >= most_frames or writer.is_full:
                return writer, "the limit was reached"
            before, state = state, client.receive()
            if state.frame is not None and state.frame is not before.frame:
                writer.add(state.frame)
                frameless = 0
            elif (frameless := frameless + 1) > _MOST_REPLIES_WITHOUT_FRAME:
                raise ServerError(f"{client.address} answers, but sends no frames")
    except (ServerError, KeyboardInterrupt) as error:
        if not writer.frame_count:
            raise
        return writer, str(error) or "it was interrupted"
    return writer, GAME_ENDED


@contextmanager
def launched(command_line: str, game_replay: str | None) -> Iterator[tuple[subprocess.Popen, str]]:
    """A server on a free port, and its address. It is ended with all that it started. No shell is involved."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    environment = {**os.environ, "TORCHCRAFT_PORT": port}
    if game_replay:
        environment |= {
            "BWAPI_CONFIG_AUTO_MENU__AUTO_MENU": "SINGLE_PLAYER",
            "BWAPI_CONFIG_AUTO_MENU__MAP": game_replay,
        }
    try:
        command_line = command_line.replace("{port}", port)
        server = subprocess.Popen(
            command_line if sys.platform == "win32" else shlex.split(command_line) or [""],  # Windows splits it itself
            env=environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=_die_with_parent if sys.platform == "linux" else None,
        )
    except (OSError, ValueError) as error:
        raise SparringError(f"cannot launch {command_line!r}: {getattr(error, 'strerror', error)}") from None
    try:
        yield server, f"127.0.0.1:{port}"
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE_S)
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _die_with_parent() -> None:
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)


def _connect(client: Client, server: subprocess.Popen | None) -> State:
    client.greet()
    deadline = time.monotonic() + client.timeout_s
    while client.socket and not client.socket.poll(100):
        if server and server.poll():
            raise SparringError(f"the server ended with status {server.returncode} before it answered; check --launch")
        if time.monotonic() > deadline:
            raise client.give_up()
    return client.receive()
