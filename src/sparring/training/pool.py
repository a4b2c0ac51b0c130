"""Starts actor processes, serves each from a thread, and replaces those that die or hang."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from sparring.core.errors import BadMessageError, SparringError
from sparring.training.actor_process import BY_FUNCTION, FAILURE
from sparring.training.assignment import Assignment
from sparring.training.logs import keep_short
from sparring.training.memory import HUGE_PAGES
from sparring.training.profile import ACTORS, Profile, Sample
from sparring.transport.board import Board, Seen
from sparring.transport.frames import read_frames, write_frames
from sparring.transport.inbox import LOCAL

log = logging.getLogger(__name__)

START_UP_S = 120
STRIKES = 3  # early failures in a row, after which trying again is pointless
_EARLY_S = 20
_GRACE_S = 3
_PIPE_BYTES = 1 << 20
_LOG_ENCODING = "utf-8:backslashreplace"  # whatever the console's is, a game's `print` must not fail
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Destination(Protocol):
    """Where reports go: the trainer's inbox, or a worker's way to it."""

    def deliver(self, sender: str, data: bytes) -> None: ...

    def wait_for_room(self, timeout_s: float) -> bool: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Child:
    """One life of one actor."""

    def __init__(
        self, assignment: Assignment, destination: Destination, board: Board, log_path: Path, profile: Profile | None
    ) -> None:
        self._profile = profile
        self.failure = ""
        self.reports = 0  # the first comes before it has played
        self.playing_since: float | None = None
        self.deadline = time.monotonic() + START_UP_S + assignment.config.acting.timeout_s
        self.leaving = False
        paths = os.pathsep.join(path or os.getcwd() for path in sys.path)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPARRING_REDIS_")}
        no_gpu = {} if assignment.config.acting.gpu else {"CUDA_VISIBLE_DEVICES": ""}
        flags = [BY_FUNCTION] if profile and profile.by_function else []
        with log_path.open("a+b") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sparring.training.actor_process", str(os.getpid()), *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=HUGE_PAGES
                | inherited
                | _ONE_THREAD
                | no_gpu
                | {"PYTHONPATH": paths, "PYTHONIOENCODING": _LOG_ENCODING},
                # Ctrl-C reaches the owner alone, and the actor's group can be ended with all that its game started.
                # Not a session of its own: Linux shares time evenly between sessions, whatever their niceness.
                process_group=None if sys.platform == "win32" else 0,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            self.log = os.fdopen(os.dup(output.fileno()), "a+b")
        self.thread = threading.Thread(target=self._serve, args=(assignment, destination, board), daemon=True)
        self.thread.start()

    def end(self, grace_s: float = 0) -> None:
        self.leaving = True
        if self.playing_since is not None:  # it closes its game when the pipe closes
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(grace_s)
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.thread.join(_GRACE_S)
        self.log.close()

    def _serve(self, assignment: Assignment, destination: Destination, board: Board) -> None:
        inward, outward = self.process.stdout, self.process.stdin
        assert inward is not None and outward is not None
        _widen(inward.fileno(), outward.fileno())
        seen: Seen = {}
        try:
            with inward, outward:
                read_frames(inward)
                write_frames(outward, [assignment.model_dump_json().encode()])
                while not self.leaving:
                    kind, data, *timings = read_frames(inward)
                    if kind == FAILURE:
                        self.failure = data.decode()
                        return
                    self.deadline = float("inf")  # waiting for room is no fault of the actor's
                    self.playing_since = self.playing_since or time.monotonic()
                    self.reports += 1
                    destination.deliver(LOCAL, data)
                    if self._profile:
                        self._profile.add(ACTORS, Sample.model_validate_json(timings[0]))
                    while not self.leaving and not destination.wait_for_room(0.1):
                        pass
                    self.deadline = time.monotonic() + assignment.config.acting.timeout_s
                    if not self.leaving:
                        news = board.news(seen, critics=assignment.index == 0).items()
                        write_frames(outward, [frame for topic, message in news for frame in (topic.encode(), message)])
        except BadMessageError as error:
            self.failure = f"{error}; `sparring check` tests a game"
        except (EOFError, OSError):
            pass  # it died; `supervise` says so


class ActorPool:
    def __init__(
        self, assignment: Assignment, destination: Destination, board: Board, logs: Path, profile: Profile | None = None
    ) -> None:
        self._profile = profile
        self.replaced = 0
        self._assignment = assignment
        self._destination = destination
        self._board = board
        self._logs = logs
        self._children: list[_Child] = []
        self._strikes = [0] * assignment.actors
        self._supervised_at = time.monotonic()

    def __enter__(self) -> "ActorPool":
        try:
            for index in range(self._assignment.actors):
                self._children.append(self._spawn(index))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.leaving = True
        deadline = time.monotonic() + _GRACE_S
        for child in self._children:
            child.end(max(0, deadline - time.monotonic()))

    def supervise(self) -> None:
        """Call it often, from the thread that entered the pool: on Linux an actor ends with the thread that made it."""
        # Judged as of the previous call, so that an owner who was suspended does not blame its actors on waking.
        then, now = self._supervised_at, time.monotonic()
        self._supervised_at = now
        for index, child in enumerate(self._children):
            keep_short(child.log.fileno())
            hung = then > child.deadline
            if not hung and child.thread.is_alive():
                continue
            child.end(0 if hung else 0.5)
            timeout_s = self._assignment.config.acting.timeout_s
            reason = f"it was silent for {timeout_s:g} s" if hung else f"it ended with code {child.process.returncode}"
            early = child.reports < 2 or (bool(child.failure) and now < (child.playing_since or 0) + _EARLY_S)
            self._strikes[index] = self._strikes[index] + 1 if early else 0
            reason = f"{child.failure or reason} (its log is {self._log_path(index)})"
            if self._strikes[index] >= STRIKES:
                raise SparringError(f"actor {index} failed {STRIKES} times in a row: {reason}")
            log.warning("replacing actor %d: %s", index, reason)
            self.replaced += 1
            self._children[index] = self._spawn(index)

    def _spawn(self, index: int) -> _Child:
        path = self._log_path(index)
        assignment = self._assignment.for_actor(index, self.replaced)
        return _Child(assignment, self._destination, self._board, path, self._profile)

    def _log_path(self, index: int) -> Path:
        return self._logs / f"actor-{index}.log"


def _widen(*pipes: int) -> None:
    """Each time that a pipe fills, its reader must win the interpreter's lock again."""
    if sys.platform == "linux":
        import fcntl

        for pipe in pipes:
            with suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
