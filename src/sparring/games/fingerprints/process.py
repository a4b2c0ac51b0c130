"""Runs a user's code in a child process, with a time limit, no network, no subprocesses and no writing of files.

The child runs this module. It reads a `[game]` table from stdin, and appends one line to a file for each state.
"""

import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from sparring.games.common.projection import Outputs, Projection
from sparring.games.fingerprints.playing import SLOTS, first_steps
from sparring.games.registry import code_in_settings, make_game

LIMIT_S = 20.0  # imports included
_PLAY_S = 2.0
_CLOCK_SHIFT_S = 3_456_789
_ZONES = ("UTC0", "UTC11:17:23", "UTC-13:41:07")
ATTEMPTS = len(_ZONES)
# These audit events raise an error: libraries try them on import, and carry on without them.
_REFUSED = {"socket.bind", "subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.spawn"}
# These end the process, because a game would retry them for ever.
_FATAL = {"socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname"}
_WRITES = os.O_WRONLY | os.O_RDWR
_NETWORK_PACKAGES = ("grpc", "zmq")  # importing one ends it too, because audit hooks do not see their sockets


def outputs_of(table: Mapping[str, Any], attempt: int = 0) -> Outputs:
    """The outputs that the child wrote in time. Each `attempt` has its own clock, hash seed and global seeds."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SPARRING_REDIS_")} | {
        "PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path),
        "PYTHONHASHSEED": str(attempt),
        "TZ": _ZONES[attempt],
    }
    with tempfile.TemporaryDirectory(prefix="sparring-") as folder:
        request = json.dumps(table, default=str).encode()  # sent on stdin, because it may hold a secret
        result_file = Path(folder, "outputs")
        result_file.touch()
        command = [sys.executable, "-P", "-m", __name__, str(result_file), str(attempt)]
        null = subprocess.DEVNULL
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, input=request, stdout=null, stderr=null, env=environment, timeout=LIMIT_S)
        lines = map(json.loads, result_file.read_text().split("\n")[:-1])  # the last may be cut off
        return {key: {name: Projection(**one) for name, one in named.items()} for key, named in lines}


def _is_cache(path: str) -> bool:
    return path == os.devnull or path.isdecimal() or "__pycache__" in path  # a number is a file that is open already


def _audit_hook(event: str, arguments: tuple) -> None:
    if event in _FATAL or (event == "import" and arguments[0].partition(".")[0] in _NETWORK_PACKAGES):
        os._exit(1)
    if event in _REFUSED or (event == "open" and arguments[2] & _WRITES and not _is_cache(str(arguments[0]))):
        raise PermissionError(f"{event} is not allowed while sparring takes a fingerprint")


def _write_outputs(result_file: Path, attempt: int) -> None:
    table = json.load(sys.stdin)
    random.seed(attempt)
    np.random.seed(attempt)
    now_ns, shift_ns = time.time_ns, attempt * _CLOCK_SHIFT_S * 10**9
    time.time_ns = lambda: now_ns() + shift_ns
    time.time = lambda: time.time_ns() / 1e9
    multiprocessing.current_process().daemon = True  # a daemon process may not start children
    file = result_file.open("w")
    sys.addaudithook(_audit_hook)

    threading.Timer(LIMIT_S, os._exit, [1]).start()  # in case the parent is killed
    if code := code_in_settings(table):
        outputs = resolve_name(code.outputs)(table)
    else:
        outputs = first_steps(game := make_game(table, SLOTS))
        threading.Timer(_PLAY_S, os._exit, [1]).start()
    with file:
        for key, named in outputs:
            print(json.dumps([key, {name: one.model_dump() for name, one in named.items()}]), file=file, flush=True)
    if not code:
        game.close()


if __name__ == "__main__":
    try:
        _write_outputs(Path(sys.argv[1]), int(sys.argv[2]))
    finally:
        os._exit(0)  # does not wait for threads. The command that uses the game reports any error in its code
