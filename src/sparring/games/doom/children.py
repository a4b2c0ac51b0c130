"""Starts and ends the processes that hold engines.

Each child leads a process group, which its engines join, and has a folder of its own. The janitor is in another group,
so that it outlives an owner who is killed with all of its own.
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
from sparring.games.doom.janitor import GROUP_NOTE, kill, sweep

FAILURE_FILE = "failure.txt"
_LOG_FILE = "log.txt"


def require_process_groups() -> None:
    if sys.platform == "win32":
        raise SparringError("doom needs process groups, which Windows lacks; run it under WSL")


class Child:
    def __init__(self, folder: Path, job: Mapping[str, Any], shared_files: tuple[int, ...]) -> None:
        self.folder, self.core = folder, job["core"]
        folder.mkdir()
        (folder / "job.json").write_text(json.dumps(job), "utf-8")
        with (folder / _LOG_FILE).open("wb") as log:
            self._process = _start("child_process", folder, stdout=subprocess.PIPE, stderr=log, pass_fds=shared_files)
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        (folder / f"{GROUP_NOTE}{self._process.pid}").touch()
        self.tell(b"\n")  # it starts no engine until the janitor could find it

    def fileno(self) -> int:
        return self._answers.fileno()

    def tell(self, line: bytes) -> None:
        with suppress(BrokenPipeError):  # `hear` will say so
            self._orders.write(line)

    def hear(self) -> bytes:
        """One byte, or none if it has ended."""
        return self._answers.read(1)

    def end(self) -> str:
        """Ends it and its engines. If it had ended already, this says why."""
        kill(self.folder)
        self._process.kill()
        code = self._process.wait()
        self._orders.close()
        self._answers.close()
        failure = self.folder / FAILURE_FILE
        reason = failure.read_text("utf-8") if failure.exists() else f"their process ended with code {code}"
        sweep(self.folder)
        return reason

    def last_words(self) -> str:
        """The end of what it and its engines printed."""
        try:
            return " ".join((self.folder / _LOG_FILE).read_text("utf-8", "replace")[-300:].split())
        except OSError:
            return ""


class Nursery:
    def __init__(self) -> None:
        require_process_groups()
        try:
            self._root = Path(tempfile.mkdtemp(prefix="sparring-doom-")).absolute()
        except OSError as error:
            raise SparringError(f"Doom's engines need a temporary folder: {error.strerror}; set TMPDIR") from None
        self._janitor = _start("janitor", self._root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self._numbers = count()
        self._children: set[Child] = set()

    def start(self, job: Mapping[str, Any], shared_files: tuple[int, ...] = (), *, cores: Sequence[int] = ()) -> Child:
        """It is kept on one of `cores`, if there are any."""
        job = {**job, "core": self._quietest(cores)}
        try:
            child = Child(self._root / str(next(self._numbers)), job, shared_files)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise write_error(self._root, error) from None
            raise SparringError(f"cannot start a process for Doom: {error}; lower game.engines") from None
        self._children.add(child)
        return child

    def end(self, child: Child) -> str:
        self._children.discard(child)
        return child.end()

    def close(self) -> None:
        while self._children:
            self._children.pop().end()
        self._janitor.communicate()
        shutil.rmtree(self._root, ignore_errors=True)

    def _quietest(self, cores: Sequence[int]) -> int | None:
        """Ties fall at random, so that several owners do not all choose the same."""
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
