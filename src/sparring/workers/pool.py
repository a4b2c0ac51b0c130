"""Starts actor processes, serves each from a thread, and replaces those that die or hang."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from sparring.core.errors import BadMessageError, BrokenGameError, SparringError
from sparring.games.registry import options_of
from sparring.transport.experience_queue import LOCAL
from sparring.transport.frames import read_frames, write_frames
from sparring.transport.parameter_store import Board, Seen
from sparring.workers import health
from sparring.workers.actor_process import BY_FUNCTION, FAILURE, REPORT
from sparring.workers.allocator import HUGE_PAGES
from sparring.workers.assignment import Assignment
from sparring.workers.logs import keep_short
from sparring.workers.profile import ACTORS, Profile, Sample

log = logging.getLogger(__name__)

START_UP_S = 120
STRIKES = 3  # early failures in a row, after which trying again is pointless
_EARLY_S = 20
_GRACE_S = 3
_PATIENCE = 3  # times the longest silence that an actor has come back from; its first steps each take twice the last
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
        self.fares = health.UNTRIED
        self.warnings: deque[tuple[bytes, bytes]] = deque()  # an error's has a key that is the same in every actor
        self.playing_since: float | None = None
        self.timeout_s = assignment.config.acting.timeout_s
        self.deadline = time.monotonic() + START_UP_S + self.timeout_s
        self.leaving = False
        paths = os.pathsep.join(path or os.getcwd() for path in sys.path)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPARRING_REDIS_")}
        no_gpu = {} if assignment.config.acting.gpu else {"CUDA_VISIBLE_DEVICES": ""}
        flags = [BY_FUNCTION] if profile and profile.by_function else []
        with log_path.open("a+b") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sparring.workers.actor_process", str(os.getpid()), *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=HUGE_PAGES
                | inherited
                | _ONE_THREAD
                | no_gpu
                | options_of(assignment.config.game).prepare_to_play()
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

    def _hear(self) -> None:
        now = time.monotonic()
        silent_s = self.timeout_s - max(0, self.deadline - now)  # at most the timeout, if the machine was suspended
        self.timeout_s = max(self.timeout_s, _PATIENCE * silent_s)
        self.deadline = now + self.timeout_s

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
                    kind, *frames = read_frames(inward)
                    if self.reports:
                        self._hear()
                    if kind in (FAILURE, health.BROKEN):
                        self.failure = frames[0].decode()
                        if kind == health.BROKEN and self.fares != health.FINISHES:
                            self.fares = frames[0]
                        return
                    if kind == health.WARNING:
                        self.warnings.append((frames[0], frames[1]))
                    if kind != REPORT:
                        continue
                    data, self.fares, timings = frames
                    self.deadline = float("inf")  # waiting for room is no fault of the actor's
                    self.playing_since = self.playing_since or time.monotonic()
                    self.reports += 1
                    destination.deliver(LOCAL, data)
                    if self._profile:
                        self._profile.add(ACTORS, Sample.model_validate_json(timings))
                    while not self.leaving and not destination.wait_for_room(0.1):
                        pass
                    self.deadline = time.monotonic() + self.timeout_s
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
        self._warned: set[bytes] = set()
        self._has_finished = False  # a match, in any actor
        self._complaint = ""  # of an actor all of whose matches failed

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
            hung, is_served = then > child.deadline, child.thread.is_alive()
            self._take_news(index, child)
            if not hung and is_served:
                continue
            child.end(0 if hung else 0.5)
            silence = f"it was silent for {child.timeout_s:.0f} s; if one step can take longer, raise acting.timeout_s"
            reason = silence if hung else f"it ended with code {child.process.returncode}"
            early = child.reports < 2 or (bool(child.failure) and now < (child.playing_since or 0) + _EARLY_S)
            early |= child.fares == child.failure.encode()  # however long it took, no match finished
            self._strikes[index] = self._strikes[index] + 1 if early else 0
            reason = f"{child.failure or reason} (its log is {self._log_path(index)})"
            if self._strikes[index] >= STRIKES:
                raise SparringError(f"actor {index} failed {STRIKES} times in a row: {reason}")
            log.warning("replacing actor %d: %s", index, reason)
            self.replaced += 1
            self._children[index] = self._spawn(index)

    def require_play(self, is_stopped: Callable[[], bool]) -> None:
        """For the end of a run, which may come before any actor has played. It fails if every match has."""
        while self._children and not is_stopped():
            self.supervise()
            if self._complaint and not self._has_finished:
                raise BrokenGameError(self._complaint)
            is_playing = any(child.fares == health.STEPS for child in self._children)
            if self._has_finished or is_playing or not self._destination.wait_for_room(0):
                return
            time.sleep(0.05)

    def _take_news(self, index: int, child: _Child) -> None:
        while child.warnings:
            key, text = child.warnings.popleft()
            if not key:
                log.warning("actor %d: %s", index, text.decode())
            elif key not in self._warned:
                self._warned.add(key)
                log.warning("%s; the traceback is in %s", text.decode(), self._log_path(index))
        if (fares := child.fares) == health.FINISHES:
            self._has_finished = True
        elif fares not in (health.UNTRIED, health.STEPS):
            self._complaint = fares.decode()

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
