"""Starts actor processes, serves each from a thread, and replaces those that die or hang."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from sparring.core.errors import BadMessageError, BrokenGameError, SparringError
from sparring.games.registry import options_of
from sparring.transport.experience_queue import LOCAL
from sparring.transport.parameter_store import ParameterStore, SeenSerials
from sparring.workers import actor_protocol
from sparring.workers.actor_protocol import read_frames, write_frames
from sparring.workers.assignment import Assignment
from sparring.workers.logs import trim_log
from sparring.workers.process_setup import HUGE_PAGES
from sparring.workers.profile import ACTORS, Profile, Sample

log = logging.getLogger(__name__)

START_UP_S = 120
MAX_EARLY_FAILURES = 3  # after this many early failures in a row, the pool gives up on an actor
_EARLY_S = 20
_GRACE_S = 3
# The timeout grows to this many times an actor's longest silence, as each of its first steps takes twice the last.
_TIMEOUT_FACTOR = 3
_PIPE_BYTES = 1 << 20
_LOG_ENCODING = "utf-8:backslashreplace"  # so that a game's `print` cannot fail, whatever the console's encoding
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Destination(Protocol):
    """Where reports go: the trainer's experience queue, or a worker's uplink."""

    def deliver(self, sender: str, data: bytes) -> None: ...

    def wait_for_room(self, timeout_s: float) -> bool: ...


class _ActorProcess:
    """One actor process, and the thread that exchanges messages with it."""

    def __init__(
        self,
        assignment: Assignment,
        destination: Destination,
        parameters: ParameterStore,
        log_path: Path,
        profile: Profile | None,
    ) -> None:
        self._profile = profile
        self.failure = ""
        self.reports = 0  # the first report is sent before any play
        self.status = actor_protocol.NOT_STARTED
        self.warnings: deque[tuple[bytes, bytes]] = deque()  # (key, text); an error has the same key in all actors
        self.playing_since: float | None = None
        self.timeout_s = assignment.config.acting.timeout_s
        self.deadline = time.monotonic() + START_UP_S + self.timeout_s
        self.is_stopping = False
        paths = os.pathsep.join(path or os.getcwd() for path in sys.path)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPARRING_REDIS_")}
        no_gpu = {} if assignment.config.acting.gpu else {"CUDA_VISIBLE_DEVICES": ""}
        flags = [actor_protocol.BY_FUNCTION] if profile and profile.by_function else []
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
                # In its own process group, it gets no Ctrl-C, and can be killed along with all that its game started.
                # It gets no session of its own, because Linux shares time evenly between sessions, ignoring niceness.
                process_group=None if sys.platform == "win32" else 0,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            self.log = os.fdopen(os.dup(output.fileno()), "a+b")
        self.thread = threading.Thread(target=self._serve, args=(assignment, destination, parameters), daemon=True)
        self.thread.start()

    def end(self, grace_s: float = 0) -> None:
        self.is_stopping = True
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

    def _extend_deadline(self) -> None:
        now = time.monotonic()
        silent_s = self.timeout_s - max(0, self.deadline - now)  # at most the timeout, if the machine was suspended
        self.timeout_s = max(self.timeout_s, _TIMEOUT_FACTOR * silent_s)
        self.deadline = now + self.timeout_s

    def _serve(self, assignment: Assignment, destination: Destination, parameters: ParameterStore) -> None:
        reader, writer = self.process.stdout, self.process.stdin
        assert reader is not None and writer is not None
        _enlarge_pipes(reader.fileno(), writer.fileno())
        seen: SeenSerials = {}
        try:
            with reader, writer:
                read_frames(reader)
                write_frames(writer, [assignment.model_dump_json().encode()])
                while not self.is_stopping:
                    kind, *frames = read_frames(reader)
                    if self.reports:
                        self._extend_deadline()
                    if kind in (actor_protocol.FAILURE, actor_protocol.BROKEN):
                        self.failure = frames[0].decode()
                        if kind == actor_protocol.BROKEN and self.status != actor_protocol.FINISHED_A_MATCH:
                            self.status = frames[0]
                        return
                    if kind == actor_protocol.WARNING:
                        self.warnings.append((frames[0], frames[1]))
                    if kind != actor_protocol.REPORT:
                        continue
                    data, self.status, timings = frames
                    self.deadline = float("inf")  # waiting for room in the queue does not count as hanging
                    self.playing_since = self.playing_since or time.monotonic()
                    self.reports += 1
                    destination.deliver(LOCAL, data)
                    if self._profile:
                        self._profile.add(ACTORS, Sample.model_validate_json(timings))
                    while not self.is_stopping and not destination.wait_for_room(0.1):
                        pass
                    self.deadline = time.monotonic() + self.timeout_s
                    if not self.is_stopping:
                        messages = parameters.poll(seen, critics=assignment.index == 0).items()
                        write_frames(
                            writer, [frame for topic, message in messages for frame in (topic.encode(), message)]
                        )
        except BadMessageError as error:
            self.failure = f"{error}; `sparring check` tests a game"
        except (EOFError, OSError):
            pass  # the process died, which `supervise` reports


class ActorPool:
    def __init__(
        self,
        assignment: Assignment,
        destination: Destination,
        parameters: ParameterStore,
        logs: Path,
        profile: Profile | None = None,
    ) -> None:
        self._profile = profile
        self.replaced = 0
        self._assignment = assignment
        self._destination = destination
        self._parameters = parameters
        self._logs = logs
        self._children: list[_ActorProcess] = []
        self._early_failures: Counter[int] = Counter()
        self._supervised_at = time.monotonic()
        self._warned: set[bytes] = set()
        self._has_finished = False  # whether any actor has finished a match
        self._game_error = ""  # the error of an actor whose matches all failed

    def __enter__(self) -> "ActorPool":
        try:
            self.grow_to(self._assignment.actors)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.is_stopping = True
        deadline = time.monotonic() + _GRACE_S
        for child in self._children:
            child.end(max(0, deadline - time.monotonic()))

    @property
    def all_started(self) -> bool:
        return all(child.status != actor_protocol.NOT_STARTED for child in self._children)

    def grow_to(self, actors: int) -> None:
        """Call it from the thread that entered the pool. New actors size their matches and reports for this many."""
        if actors > self._assignment.actors:
            self._assignment = self._assignment.model_copy(update={"actors": actors})
        while len(self._children) < actors:
            self._children.append(self._spawn(len(self._children)))

    def supervise(self) -> None:
        """Replaces dead and hung actors.

        Call it often, from the thread that entered the pool: on Linux an actor ends with the thread that started it.
        """
        # Deadlines are compared with the previous call's time, so that a suspended machine does not look like a hang.
        then, now = self._supervised_at, time.monotonic()
        self._supervised_at = now
        for index, child in enumerate(self._children):
            trim_log(child.log.fileno())
            hung, is_served = then > child.deadline, child.thread.is_alive()
            self._read_status(index, child)
            if not hung and is_served:
                continue
            child.end(0 if hung else 0.5)
            silence = f"it was silent for {child.timeout_s:.0f} s; if one step can take longer, raise acting.timeout_s"
            reason = silence if hung else f"it ended with code {child.process.returncode}"
            early = child.reports < 2 or (bool(child.failure) and now < (child.playing_since or 0) + _EARLY_S)
            early |= child.status == child.failure.encode()  # no match finished, however long it ran
            self._early_failures[index] = self._early_failures[index] + 1 if early else 0
            reason = f"{child.failure or reason} (its log is {self._log_path(index)})"
            if self._early_failures[index] >= MAX_EARLY_FAILURES:
                raise SparringError(f"actor {index} failed {MAX_EARLY_FAILURES} times in a row: {reason}")
            log.warning("replacing actor %d: %s", index, reason)
            self.replaced += 1
            self._children[index] = self._spawn(index)

    def require_play(self, is_stopped: Callable[[], bool]) -> None:
        """Waits until some actor has played, and raises if every match has failed. Call it at the end of a run."""
        while self._children and not is_stopped():
            self.supervise()
            if self._game_error and not self._has_finished:
                raise BrokenGameError(self._game_error)
            is_playing = any(child.status == actor_protocol.PLAYING for child in self._children)
            if self._has_finished or is_playing or not self._destination.wait_for_room(0):
                return
            time.sleep(0.05)

    def _read_status(self, index: int, child: _ActorProcess) -> None:
        while child.warnings:
            key, text = child.warnings.popleft()
            if not key:
                log.warning("actor %d: %s", index, text.decode())
            elif key not in self._warned:
                self._warned.add(key)
                log.warning("%s; the traceback is in %s", text.decode(), self._log_path(index))
        if (status := child.status) == actor_protocol.FINISHED_A_MATCH:
            self._has_finished = True
        elif status not in (actor_protocol.NOT_STARTED, actor_protocol.PLAYING):
            self._game_error = status.decode()

    def _spawn(self, index: int) -> _ActorProcess:
        path = self._log_path(index)
        assignment = self._assignment.for_actor(index, self.replaced)
        return _ActorProcess(assignment, self._destination, self._parameters, path, self._profile)

    def _log_path(self, index: int) -> Path:
        return self._logs / f"actor-{index}.log"


def _enlarge_pipes(*pipes: int) -> None:
    """Enlarges the pipes' buffers, because a reader must take the GIL again each time that one fills."""
    if sys.platform == "linux":
        import fcntl

        for pipe in pipes:
            with suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
