"""`sparring tool starcraft`: `record` saves a server's game as a replay, and `summary` describes a replay."""

import ctypes
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.games.plugin import Tool
from sparring.games.starcraft.client import Client, ServerError
from sparring.games.starcraft.commands import lockstep_settings
from sparring.games.starcraft.protocol.messages import PORT
from sparring.games.starcraft.replays import MOST_FRAMES, ReplayWriter, Terrain, read_replay
from sparring.games.starcraft.state import State
from sparring.games.starcraft.units import KIND_OF_TYPE, NAMES

GAME_ENDED = "the game ended"
_GRACE_S = 3
_MOST_REPLIES_WITHOUT_FRAME = 100


def record(
    client: Client, server: subprocess.Popen | None, *, combine: int, keyframe: int, most_frames: int
) -> tuple[ReplayWriter, str]:
    """Returns the recorded frames, and why recording stopped. Frames from before an error or an interrupt are kept."""
    state = _connect(client, server)
    writer = ReplayWriter(Terrain.of(state.game), keyframe)
    client.send(lockstep_settings(combine))  # so that frames are evenly spaced, however slow the recorder is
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
    """Runs a server on a free port, with no shell, and yields it and its address. Then kills it and its children."""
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
    client.send_handshake()
    deadline = time.monotonic() + client.timeout_s
    while client.socket and not client.socket.poll(100):
        if server and server.poll():
            raise SparringError(f"the server ended with status {server.returncode} before it answered; check --launch")
        if time.monotonic() > deadline:
            raise client.timeout_error()
    return client.receive()


def _add_record_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT.tcr")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--server", default=f"127.0.0.1:{PORT}", metavar="HOST:PORT", help="default: %(default)s")
    text = "start this server, and end it afterwards; it gets a free port as TORCHCRAFT_PORT, and in place of {port}"
    source.add_argument("--launch", metavar="COMMAND", help=text)
    parser.add_argument("--rep", type=Path, metavar="FILE", help="a .rep replay for the launched OpenBW to play")
    parser.add_argument("--combine", type=int, default=3, metavar="N", help="record every Nth frame (default: 3)")
    parser.add_argument("--frames", type=int, default=MOST_FRAMES, metavar="N", help="stop after N frames")
    text = "frames between full ones; 0 makes all full, and -1, the default, only the first"
    parser.add_argument("--keyframe", type=int, default=-1, metavar="N", help=text)
    parser.add_argument("--plain", action="store_true", help="do not compress")
    parser.add_argument("--timeout", type=float, default=60, metavar="S", help="seconds a reply may take (default: 60)")
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists")


def _check_record_arguments(arguments: Namespace) -> None:
    for name, low, high in (("combine", 1, 2400), ("frames", 1, MOST_FRAMES), ("keyframe", -1, MOST_FRAMES)):
        if not low <= getattr(arguments, name) <= high:
            raise SparringError(f"--{name} is {getattr(arguments, name)}; it must be from {low} to {high:,}")
    if arguments.out.is_dir() or not arguments.out.parent.is_dir() or not os.access(arguments.out.parent, os.W_OK):
        raise SparringError(f"cannot write {arguments.out}; name a file in a folder that exists and can be written to")
    if arguments.out.exists() and not arguments.force:
        raise SparringError(f"{arguments.out} exists; choose another name, or add --force")
    if arguments.rep and arguments.launch is None:
        raise SparringError("--rep needs --launch, such as --launch BWAPILauncher")
    if arguments.rep and not arguments.rep.is_file():
        raise SparringError(f"--rep {arguments.rep} is not a file")


def _record(arguments: Namespace) -> dict[str, Any]:
    _check_record_arguments(arguments)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # handle SIGTERM like Ctrl-C
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        server, address = None, arguments.server
        if arguments.launch is not None:
            game_replay = arguments.rep and str(arguments.rep.absolute())
            server, address = stack.enter_context(launched(arguments.launch, game_replay))
        client = stack.enter_context(Client(address, timeout_s=arguments.timeout))
        limits = {"combine": arguments.combine, "keyframe": arguments.keyframe, "most_frames": arguments.frames}
        writer, ending = record(client, server, **limits)
        writer.save(arguments.out, compressed=not arguments.plain, force=arguments.force)
    return {
        "path": str(arguments.out),
        "frames": writer.frame_count,
        "complete": ending == GAME_ENDED,
        "ending": ending,
    }


def _add_summary_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("replay", type=Path, metavar="FILE.tcr")


def _summarise(arguments: Namespace) -> dict[str, Any]:
    replay = read_replay(arguments.replay)
    types: dict[int, dict[int, int]] = {}  # by player and id: as last seen
    most: Counter[int] = Counter()
    last: dict[int, Any] = {}
    for frame in replay:
        last = frame.units
        for player, units in last.items():
            types.setdefault(player, {}).update((unit.id, unit.type) for unit in units)
            most[player] = max(most[player], len(units))
        if len(types) + sum(map(len, types.values())) > MOST_FRAMES:
            raise SparringError(f"{arguments.replay} has over {MOST_FRAMES:,} different units, which no game has")
    players = [
        {
            "player": player,
            "units_seen": dict(Counter(map(_type_name, types[player].values())).most_common()),
            "most_units": most[player],
            "units_at_end": len(last.get(player, ())),
            "health_at_end": sum(unit.health + unit.shield for unit in last.get(player, ())),
        }
        for player in sorted(types)
    ]
    height, width = replay.terrain.walkable.shape
    return {
        "frames": len(replay),
        "width": width,
        "height": height,
        "start_locations": replay.terrain.start_locations,
        "keyframe": replay.keyframe,
        "compressed": replay.compressed,
        "players": players,
    }


def _type_name(unit_type: int) -> str:
    return NAMES[KIND_OF_TYPE[unit_type]] if unit_type in KIND_OF_TYPE else f"type {unit_type}"


def _describe_summary(summary: dict[str, Any]) -> str:
    packing = "compressed" if summary["compressed"] else "plain"
    keys = f"one full frame in {summary['keyframe']}" if summary["keyframe"] else "all frames full"
    lines = [f"{summary['frames']} frames on {summary['width']} by {summary['height']} walktiles; {packing}, {keys}"]
    for player in summary["players"]:
        seen = ", ".join(f"{count} of {name}" for name, count in player["units_seen"].items()) or "no units"
        counts = "at most {most_units} at once; {units_at_end} at the end, with {health_at_end} health and shield"
        lines.append(f"player {player['player']}: {seen}; {counts.format(**player)}")
    return "\n".join(lines)


TOOLS = {
    "record": Tool(
        "Record a TorchCraft server's game to a replay.",
        _add_record_arguments,
        _record,
        lambda result: "Wrote {frames} frames to {path}: {ending}.".format(**result),
    ),
    "summary": Tool(
        "Check a replay, and say what it holds.",
        _add_summary_arguments,
        _summarise,
        _describe_summary,
    ),
}
