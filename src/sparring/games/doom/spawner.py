"""Starts and stops the child processes that run engines.

Each child has its own folder and leads a process group, which its engines join. The clean-up process is in another
group, so it survives when the owner's whole group is killed.
"""

import errno
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.files import write_error
from sparring.games.doom.cleanup import GROUP_MARKER, kill, remove_files

FAILURE_FILE = "failure.txt"
_LOG_FILE = "log.txt"


def require_process_groups() -> None:
    if sys.platform == "win32":
        raise SparringError("doom needs process groups, which Windows lacks; run it under WSL")


class ChildProcess:
    def __init__(self, folder: Path, job: Mapping[str, Any], shared_files: tuple[int, ...]) -> None:
        self.folder, self.core = folder, job["core"]
        folder.mkdir()
        (folder / "job.json").write_text(json.dumps(job), "utf-8")
        with (folder / _LOG_FILE).open("wb") as log:
            self._process = _start("child_main", folder, stdout=subprocess.PIPE, stderr=log, pass_fds=shared_files)
        assert self._process.stdin and self._process.stdout
        self._commands, self._replies = self._process.stdin, self._process.stdout
        (folder / f"{GROUP_MARKER}{self._process.pid}").touch()
        self.send(b"\n")  # the child waits for this, so no engine starts before the marker exists

    def fileno(self) -> int:
        return self._replies.fileno()

    def send(self, line: bytes) -> None:
        with suppress(BrokenPipeError):  # `receive` reports that the child has ended
            self._commands.write(line)

    def receive(self) -> bytes:
        """Returns one byte, or b"" if the process has ended."""
        return self._replies.read(1)

    def end(self) -> str:
        """Kills the process and its engines. Returns the reason, in case it had already ended."""
        kill(self.folder)
        self._process.kill()
        code = self._process.wait()
        self._commands.close()
        self._replies.close()
        failure = self.folder / FAILURE_FILE
        reason = failure.read_text("utf-8") if failure.exists() else f"their process ended with code {code}"
        remove_files(self.folder)
        return reason

    def log_tail(self) -> str:
        """Returns the last output of the process and its engines."""
        try:
            return " ".join((self.folder / _LOG_FILE).read_text("utf-8", "replace")[-300:].split())
        except OSError:
            return ""


class Spawner:
    def __init__(self) -> None:
        require_process_groups()
        try:
            self._root = Path(tempfile.mkdtemp(prefix="sparring-doom-")).absolute()
        except OSError as error:
            raise SparringError(f"Doom's engines need a temporary folder: {error.strerror}; set TMPDIR") from None
        self._cleanup = _start("cleanup", self._root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self._numbers = count()
        self._children: set[ChildProcess] = set()

    def start(
        self, job: Mapping[str, Any], shared_files: tuple[int, ...] = (), *, cores: Sequence[int] = ()
    ) -> ChildProcess:
        """Starts a child, pinned to one of `cores` if any are given."""
        job = {**job, "core": self._least_used_core(cores)}
        try:
            child = ChildProcess(self._root / str(next(self._numbers)), job, shared_files)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise write_error(self._root, error) from None
            raise SparringError(f"cannot start a process for Doom: {error}; lower game.engines") from None
        self._children.add(child)
        return child

    def end(self, child: ChildProcess) -> str:
        self._children.discard(child)
        return child.end()

    def close(self) -> None:
        while self._children:
            self._children.pop().end()
        self._cleanup.communicate()
        shutil.rmtree(self._root, ignore_errors=True)

    def _least_used_core(self, cores: Sequence[int]) -> int | None:
        """Ties are broken at random, so that several owners do not all choose the same core."""
        taken = Counter(child.core for child in self._children)
        return min(cores, key=lambda core: (taken[core], secrets.randbits(32)), default=None)


def _start(program: str, folder: Path, **streams: Any) -> "subprocess.Popen[bytes]":
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"sparring.games.doom.{program}", folder],
        bufsize=0,
        stdin=subprocess.PIPE,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        process_group=0,
        **streams,
    )
